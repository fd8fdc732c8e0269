"""A run's folder, read back, and new submissions from its scores."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from rapidsrec.competition import HELD_OUT, METRICS, SCORES, SUBMISSION
from rapidsrec.competition.decision import Scored, decide
from rapidsrec.competition.submission import read_flags, write_submission
from rapidsrec.engines.tables import ArrowTables
from rapidsrec.errors import InputError
from rapidsrec.ops.backend import cpu_backend
from rapidsrec.ops.csr import ID_RANGE, pair_keys
from rapidsrec.recipes.tables import DecisionSettings
from rapidsrec.runtime import trace
from rapidsrec.runtime.bundle import DamagedError, read_bundle
from rapidsrec.runtime.files import prepare_file, prepare_folder, replacing


@dataclass(frozen=True, eq=False)
class SavedRun:
    folder: Path
    rows: Scored
    submitted: np.ndarray | None  # None if the run made no cut
    validation: Scored | None
    decision: DecisionSettings
    calibrated: bool

    def rule(self, changes: dict[str, Any]) -> DecisionSettings:
        """The run's own, but for `changes` as `recipes.decision_changes` gives them."""
        settings = self.decision.replace(**{k.partition(".")[2]: v for k, v in changes.items()})
        if settings.rule == "auto" and not self.calibrated:
            cause = 'the rule "auto" needs calibrated probabilities, and this run has none'
            raise InputError(self.folder, f"{cause}; pass --share")
        if self.validation is None and settings.rule in ("validation", "degree", "quota"):
            raise InputError(
                self.folder, f'the rule "{settings.rule}" needs {HELD_OUT}; run again to write it'
            )
        return settings

    def decide(self, settings: DecisionSettings) -> tuple[np.ndarray, dict[str, Any]]:
        marks, cut = decide([self.rows], self.validation or self.rows, settings)
        return next(marks), cut


def read_run(folder: Path) -> SavedRun:
    for name in (SCORES, METRICS):
        if not (folder / name).is_file():
            raise InputError(folder, f"this is not the folder of a run: it has no {name}")
    try:
        table = parquet.ParquetFile(folder / SCORES).read(["user", "item", "score"])
        users, items, scores = (table[name].to_numpy() for name in ("user", "item", "score"))
        metrics = json.loads((folder / METRICS).read_bytes())
        adapted = None
        if metrics.get("estimates", {}).get("method") == "adapted":
            adapted = parquet.ParquetFile(folder / SCORES).read(["probability"])[0].to_numpy()
        has_cut = metrics["decision"]["predicted_positives"] is not None
        decision = DecisionSettings(**metrics["recipe"]["decision"])
        degrees, validation = np.zeros(len(users), dtype=np.int32), None
        if (folder / HELD_OUT).is_file():
            held = read_bundle(folder / HELD_OUT, cpu_backend())
            at = np.minimum(np.searchsorted(held["user_ids"], users), len(held["user_ids"]) - 1)
            degrees = np.where(held["user_ids"][at] == users, held["degrees"][at], 0)
            validation = Scored(held["scores"], held["labels"], held["user_degrees"], None)
    except (pa.ArrowException, DamagedError, KeyError, TypeError, ValueError) as error:
        raise InputError(folder, f"the run's files are damaged: {error}") from None
    submitted = read_flags(folder / SUBMISSION, "prediction") if has_cut else None
    if submitted is not None and len(submitted) != len(scores):
        raise InputError(folder, f"{SUBMISSION} and {SCORES} differ in length")
    if not ((scores >= 0) & (scores <= 1)).all():
        raise InputError(folder / SCORES, "some scores are not from 0 to 1")
    rows = Scored(
        scores.astype(np.float32), scores == 1, degrees, pair_keys(users, items, ID_RANGE), adapted
    )
    return SavedRun(folder, rows, submitted, validation, decision, "estimates" in metrics)


Result = tuple[str, np.ndarray, dict[str, Any]]  # a name, predictions, and what to report


def write_submissions(
    results: Iterable[Result], count: int, out: Path, runs: list[SavedRun]
) -> list[dict[str, Any]]:
    """One submission to a .csv file, or each to a file of its name in a folder."""
    anchor, to_file, rows = runs[0], out.suffix.lower() == ".csv", []
    if to_file and count > 1:
        raise InputError(out, f"a sweep writes {count} files, so the output must be a folder")
    if to_file:
        prepare_file(
            out, (".csv",), *(run.folder / SUBMISSION for run in runs if run.submitted is not None)
        )
    else:
        prepare_folder(out)
    tables = ArrowTables(cpu_backend())
    for name, marked, facts in results:
        path = out if to_file else out / f"{name}.csv"
        with trace.span("write"), replacing(path) as (draft,):
            write_submission(draft, [(marked, anchor.rows.scores)], len(marked), tables)
        changed = None if anchor.submitted is None else int((marked != anchor.submitted).sum())
        rows.append({"file": str(path)} | facts | {"marked": int(marked.sum()), "changed": changed})
    return rows
