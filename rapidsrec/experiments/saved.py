"""A run's folder, read back: its scores, and the validation rows that show where to cut."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from rapidsrec.backend import choose_backend
from rapidsrec.bundle import DamagedError, read_bundle
from rapidsrec.engines.builtin import Engine
from rapidsrec.errors import InputError
from rapidsrec.pipeline import HELD_OUT, METRICS, SCORES, SUBMISSION
from rapidsrec.pipeline.submission import read_flags
from rapidsrec.stack.decision import DecisionSettings, Scored, decide, id_keys


@dataclass(frozen=True, eq=False)
class SavedRun:
    folder: Path
    rows: Scored
    submitted: np.ndarray
    validation: Scored | None
    decision: DecisionSettings
    calibrated: bool

    def rule(self, changes: dict[str, Any]) -> DecisionSettings:
        """The run's own, but for `changes` as `recipes.decision_changes` gives them."""
        settings = replace(self.decision, **{k.partition(".")[2]: v for k, v in changes.items()})
        if settings.rule == "auto" and not self.calibrated:
            raise InputError(
                self.folder, 'the rule "auto" needs calibrated scores, and these are not'
            )
        if self.validation is None and settings.rule in ("validation", "degree", "quota"):
            raise InputError(
                self.folder, f'the rule "{settings.rule}" needs {HELD_OUT}; run again to write it'
            )
        return settings

    def decide(self, settings: DecisionSettings) -> tuple[np.ndarray, dict[str, Any]]:
        marks, cut = decide([self.rows], self.validation or self.rows, settings)
        return next(marks), cut


def read_run(folder: Path, engine: Engine) -> SavedRun:
    for name in (SCORES, METRICS, SUBMISSION):
        if not (folder / name).is_file():
            raise InputError(folder, f"this is not the folder of a run: it has no {name}")
    try:
        table = parquet.ParquetFile(folder / SCORES).read(["user", "item", "score"])
        users, items, scores = (table[name].to_numpy() for name in ("user", "item", "score"))
        metrics = json.loads((folder / METRICS).read_bytes())
        decision = DecisionSettings.from_table(metrics["recipe"]["decision"])
        degrees, validation = np.zeros(len(users), dtype=np.int32), None
        if (folder / HELD_OUT).is_file():
            held = read_bundle(folder / HELD_OUT, choose_backend("cpu")[0])
            at = np.minimum(np.searchsorted(held["user_ids"], users), len(held["user_ids"]) - 1)
            degrees = np.where(held["user_ids"][at] == users, held["degrees"][at], 0)
            validation = Scored(held["scores"], held["labels"], held["user_degrees"], None)
    except (pa.ArrowException, DamagedError, KeyError, ValueError) as error:
        raise InputError(folder, f"the run's files are damaged: {error}") from None
    submitted = read_flags(folder / SUBMISSION, "prediction", engine)
    if len(submitted) != len(scores):
        raise InputError(folder, f"{SUBMISSION} and {SCORES} differ in length")
    if not ((scores >= 0) & (scores <= 1)).all():
        raise InputError(folder / SCORES, "some scores are not from 0 to 1")
    rows = Scored(scores.astype(np.float32), scores == 1, degrees, id_keys(users, items))
    return SavedRun(folder, rows, submitted, validation, decision, "estimates" in metrics)
