"""The main job: a course folder in; submission.csv, scores.parquet and metrics.json out."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import rapidsrec
from rapidsrec.backend import choose_backend, to_host
from rapidsrec.cache import StageCache
from rapidsrec.data.course import FILES, Course, find_files, read_course
from rapidsrec.files import prepare_folder, replacing
from rapidsrec.pipeline import METRICS, SCORES, SUBMISSION
from rapidsrec.pipeline.predict import Predictions, predict_course
from rapidsrec.progress import Stages
from rapidsrec.recipes import Recipe, load_recipe
from rapidsrec.settings import SettingError
from rapidsrec.stack.stacker import require_device


def _with_options(
    recipe: Recipe, seed: int | None, share: float | None, threshold: float | None, rule: str | None
) -> Recipe:
    if sum(option is not None for option in (share, threshold, rule)) > 1:
        raise SettingError("give only one of share, threshold and rule")
    changes: dict[str, Any] = {} if rule is None else {"rule": rule}
    for name, value in (("share", share), ("threshold", threshold)):
        if value is not None:
            changes = {"rule": name, name: float(value)}
    validation = recipe.validation if seed is None else replace(recipe.validation, seed=seed)
    return replace(recipe, validation=validation, decision=replace(recipe.decision, **changes))


def _write_tables(course: Course, result: Predictions, submission: Path, scores: Path) -> None:
    users, items = course.candidate_ids.astype(np.int64)
    index = np.arange(len(users))
    with submission.open("wb") as file:
        file.write(b"Index,Predicted\n")
        table = pa.table({"Index": index, "Predicted": to_host(result.predicted).view(np.int8)})
        csv.write_csv(table, file, csv.WriteOptions(include_header=False, batch_size=1 << 16))
    table = pa.table(
        {"Index": index, "user": users, "item": items, "score": to_host(result.scores)}
    )
    if result.probabilities is not None:
        table = table.append_column("probability", pa.array(to_host(result.probabilities)))
    parquet.write_table(table, scores, use_dictionary=False)


def _summary(metrics: dict[str, Any]) -> str:
    data, validation, decision = metrics["data"], metrics["validation"], metrics["decision"]
    lines = [f"validation F1 {validation['f1']:.4f}, AUC {validation['auc']:.4f}"]
    if validation.get("inflated_by_repeats"):
        repeated = validation["positives_repeated_in_training"]
        lines[0] += f" (inflated by repeats: {repeated:,} held-out edges are also trained on)"
    if estimates := metrics.get("estimates"):
        lines[0] += f"; F1 {validation['popularity_matched']['f1']:.4f} against popular non-edges"
        lines.append(
            f"estimated true share of the new candidates {estimates['new_pairs']['share']:.4f}; "
            f"expected F1 of all rows {estimates['all_pairs']['f1']:.4f}"
        )
    cut = f", at a score of {decision['threshold']:.4f}" if "threshold" in decision else ""
    lines.append(
        f"marked {decision['predicted_positives']:,} of {data['candidates']:,} candidates by the "
        f"rule '{decision['rule']}'{cut}; {data['known_positives']:,} are known positives"
    )
    return "\n".join(lines)


def run(
    folder: str | Path,
    out: str | Path,
    *,
    recipe: str | Path = "default",
    device: str = "auto",
    seed: int | None = None,
    share: float | None = None,
    threshold: float | None = None,
    rule: str | None = None,
    cache: str | Path | bool = True,
    quiet: bool = False,
) -> dict[str, Any]:
    """Predict the candidates in `folder`, write the results to `out`, and return the metrics.

    `cache` is a folder, True for `out/cache`, or False for none.
    """
    out, paths = Path(out), find_files(Path(folder))
    chosen = _with_options(load_recipe(recipe), seed, share, threshold, rule)
    backend, described = choose_backend(device)
    require_device(backend.name)
    stages = Stages(backend, quiet=quiet)
    stages.say(f"device: {described}")
    if absent := [name for name in FILES if name not in paths]:
        stages.say(f"optional files not found: {', '.join(absent)}")
    with stages.stage("read", sum(path.stat().st_size for path in paths.values()), "B"):
        course = read_course(paths, backend, stages.say)
    prepare_folder(out)
    cache_folder = out / "cache" if cache is True else Path(cache) if cache else None
    result = predict_course(course, chosen, stages, StageCache(cache_folder, stages))

    with replacing(out / SUBMISSION, out / SCORES, out / METRICS) as drafts:
        with stages.stage("write", len(result.scores), "rows"):
            _write_tables(course, result, *drafts[:2])
        metrics = result.metrics | {
            "version": rapidsrec.__version__,
            "device": backend.name,
            "recipe": asdict(chosen),
            "input_hashes": course.digests,
            "stages": [asdict(record) for record in [*stages.records.values(), stages.total()]],
        }
        drafts[2].write_text(json.dumps(metrics, indent=2) + "\n")
    stages.say(f"\n{stages.table()}\n\n{_summary(metrics)}\nwrote {out / SUBMISSION}")
    return metrics
