"""The main job: a course folder in; a submission, scores, metrics and a report out."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import rapidsrec
from rapidsrec.bundle import write_bundle
from rapidsrec.data.course import FILES, Course, find_files, read_course
from rapidsrec.engines.builtin import Engine
from rapidsrec.files import owning, replacing
from rapidsrec.pipeline import HELD_OUT, METRICS, REPORT, SCORES, SUBMISSION
from rapidsrec.pipeline.budget import check_memory, partition_rows
from rapidsrec.pipeline.predict import Predictions, predict_course
from rapidsrec.pipeline.submission import write_submission
from rapidsrec.progress import Stages
from rapidsrec.recipes import decision_changes, load_recipe
from rapidsrec.report.run import findings, run_page
from rapidsrec.runtime import open_runtime, open_stages
from rapidsrec.stack.calibration import probabilities
from rapidsrec.stack.trees import require_device


def load_course(
    paths: dict[str, Path], stages: Stages, rows: int = 1 << 62, scratch: Path | None = None
) -> Course:
    require_device(stages.backend.name)
    with stages.stage("read", sum(path.stat().st_size for path in paths.values()), "B"):
        return read_course(paths, stages, rows, scratch)


def _write_scores(path: Path, course: Course, result: Predictions, engine: Engine) -> None:
    first = 0
    with engine.parquet_writer(path) as write:
        for ids, scores in zip(course.candidates, result.scores, strict=True):
            index = engine.backend.xp.arange(first, first := first + len(scores))
            users, items = ids.astype(np.int64)
            columns = {"Index": index, "user": users, "item": items, "score": scores}
            if result.share is not None:
                columns["probability"] = probabilities(scores, result.share)
            write(columns)


def _write_held_out(path: Path, course: Course, result: Predictions) -> None:
    """What `decide` needs besides the scores."""
    rows, spare = result.training.validation_rows(), course.graph.user_count - 1
    users = {
        "user_ids": course.graph.backend.xp.flatnonzero(course.user_of != spare),
        "degrees": course.graph.reads.degrees[:-1],
    }
    write_bundle(
        path,
        {"scores": rows.scores, "labels": rows.positive, "user_degrees": rows.user_degrees} | users,
    )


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
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    engine: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int | None = None,
    share: float | None = None,
    threshold: float | None = None,
    rule: str | None = None,
    cache: str | Path | bool = True,
    quiet: bool = False,
) -> dict[str, Any]:
    """Predict the candidates in `folder`, write the results to `out`, and return the metrics.

    `settings` changes the recipe, as in {"stacker.trees": 100}. `cache` is a folder, True for
    `out/cache`, or False for none.
    """
    out, paths = Path(out), find_files(Path(folder))
    chosen = load_recipe(
        recipe, {**(settings or {}), **decision_changes(rule, share, threshold)}, seed
    )
    stages = open_stages(device, engine, quiet)
    if absent := [name for name in FILES if name not in paths]:
        stages.say(f"optional files not found: {', '.join(absent)}")
    with owning(out):
        rows = partition_rows(stages.backend) if chosen.validation.split == "pair" else 1 << 62
        course = load_course(paths, stages, rows, out)
        check_memory(course.graph, chosen, course.candidate_count)
        cache_folder = out / "cache" if cache is True else cache or None
        with open_runtime(stages, cache_folder, workers, scheduler) as runtime:
            result = predict_course(course, chosen, runtime, out)
        names = SUBMISSION, SCORES, HELD_OUT, METRICS, REPORT
        with replacing(*(out / name for name in names)) as drafts:
            with stages.stage("write", course.candidate_count, "rows"):
                parts = zip(result.predicted, result.scores, strict=True)
                write_submission(drafts[0], parts, course.candidate_count, stages.engine)
                _write_scores(drafts[1], course, result, stages.engine)
                _write_held_out(drafts[2], course, result)
            with stages.stage("report", 0, ""):
                sections = findings(course, result)
            metrics = result.metrics | {
                "version": rapidsrec.__version__,
                "device": stages.backend.name,
                "engine": stages.engine.name,
                "recipe": asdict(chosen),
                "input_hashes": course.digests,
                "stages": stages.summary(),
            }
            drafts[3].write_text(json.dumps(metrics, indent=2) + "\n")
            drafts[4].write_text(run_page(course, chosen, metrics, sections), "utf-8", "replace")
    stages.say(f"\n{stages.table()}\n\n{_summary(metrics)}\nwrote {out / SUBMISSION} and {REPORT}")
    return metrics
