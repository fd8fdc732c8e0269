"""New submissions from saved scores: other decision rules, sweeps, and rank blends."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rapidsrec import trace
from rapidsrec.backend import choose_backend
from rapidsrec.engines.builtin import Engine
from rapidsrec.errors import InputError
from rapidsrec.experiments.saved import SavedRun, read_run
from rapidsrec.files import prepare_file, prepare_folder, replacing
from rapidsrec.metrics import classification
from rapidsrec.ops.ranks import ranks
from rapidsrec.pipeline import SUBMISSION
from rapidsrec.pipeline.submission import write_submission
from rapidsrec.recipes import decision_changes
from rapidsrec.settings import SettingError, check_range
from rapidsrec.stack.calibration import probabilities
from rapidsrec.stack.decision import DecisionSettings, sampled_scores, top_share

Values = float | Sequence[float] | None
Result = tuple[str, np.ndarray, dict[str, Any]]  # a name, predictions, and what to report


def _listed(values: Values) -> list[Any]:
    return list(dict.fromkeys(np.atleast_1d(values).tolist())) if values is not None else [None]


def _write_all(
    results: Iterable[Result], count: int, out: Path, runs: list[SavedRun], engine: Engine
) -> list[dict[str, Any]]:
    """One submission to a .csv file, or each to a file of its name in a folder."""
    anchor, to_file, rows = runs[0], out.suffix.lower() == ".csv", []
    if to_file and count > 1:
        raise InputError(out, f"a sweep writes {count} files, so the output must be a folder")
    if to_file:
        prepare_file(out, (".csv",), *(run.folder / SUBMISSION for run in runs))
    else:
        prepare_folder(out)
    for name, marked, facts in results:
        path = out if to_file else out / f"{name}.csv"
        with trace.span("write"), replacing(path) as (draft,):
            write_submission(draft, [(marked, anchor.rows.scores)], len(anchor.submitted), engine)
        changes = {"marked": int(marked.sum()), "changed": int((marked != anchor.submitted).sum())}
        rows.append({"file": str(path)} | facts | changes)
    return rows


def decide(
    run: str | Path,
    out: str | Path,
    *,
    rule: str | None = None,
    share: Values = None,
    threshold: Values = None,
) -> list[dict[str, Any]]:
    """A submission for each share or threshold. `changed` counts rows against the run's own."""
    engine = Engine(choose_backend("cpu")[0])
    sweep = [decision_changes(rule, s, t) for s in _listed(share) for t in _listed(threshold)]
    with trace.span("read"):
        saved = read_run(Path(run), engine)
    chances = probabilities(saved.rows.scores, sampled_scores([saved.rows])[1])

    def result(changes: dict[str, Any], settings: DecisionSettings) -> Result:
        with trace.span("decide"):
            marked, cut = saved.decide(settings)
        if saved.calibrated:
            cut["expected_f1"] = classification(chances, marked)["f1"]
        return "-".join(map(str, changes.values())) or cut["rule"], marked, cut

    rules = list(map(saved.rule, sweep))  # a bad one is refused before any file is written
    return _write_all(map(result, sweep, rules), len(sweep), Path(out), [saved], engine)


def blend(
    anchor: str | Path,
    others: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    weight: Values = 0.15,
    share: float | None = None,
) -> list[dict[str, Any]]:
    """Mix in `weight` of the others' mean rank, and mark as many rows as the anchor did."""
    engine, weights = Engine(choose_backend("cpu")[0]), _listed(weight)
    for name, value in [*(("weight", w) for w in weights), ("share", share or 0)]:
        check_range(name, value, 0, 1)
    folders = [anchor, *([others] if isinstance(others, str | Path) else others)]
    if len(folders) < 2:
        raise SettingError("a blend needs another run besides the anchor")
    with trace.span("read"):
        first, *rest = runs = [read_run(Path(folder), engine) for folder in folders]
    for run in rest:
        if not np.array_equal(run.rows.keys, first.rows.keys):
            raise InputError(
                run.folder, f"its candidates are not those of {first.folder}, in that order"
            )
    one_group = np.zeros(len(first.submitted), dtype=np.int32)
    own, *theirs = (ranks(run.rows.scores, one_group)[0] / len(one_group) for run in runs)
    wanted = float(first.submitted.mean()) if share is None else share

    def result(weight: float) -> Result:
        mixed = ((1 - weight) * own + weight * np.mean(theirs, axis=0)).astype(np.float32)
        marked = next(top_share([replace(first.rows, scores=mixed)], wanted))
        return f"blend-{weight}", marked, {"weight": weight, "share": wanted}

    return _write_all(map(result, weights), len(weights), Path(out), runs, engine)
