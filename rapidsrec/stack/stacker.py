"""The XGBoost stacker: a model per fold, judged out of fold and averaged to score."""

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost

from rapidsrec.backend import Array, Backend, backend_of
from rapidsrec.errors import DeviceError
from rapidsrec.ops.arrays import permutation, stable_order
from rapidsrec.progress import Stages
from rapidsrec.settings import Settings, within
from rapidsrec.stack.matrix import FeatureMatrix

ROWS_PER_BATCH = {"cpu": 1 << 15, "cuda": 1 << 19}


@dataclass(frozen=True, kw_only=True)
class StackerSettings(Settings):
    folds: int = within(2, 20, default=5)
    trees: int = within(1, 100_000, default=400)
    learning_rate: float = within(1e-4, 1, default=0.05)
    max_depth: int = within(1, 16, default=5)
    min_child_weight: float = within(0, 1e6, default=2.0)
    subsample: float = within(0.01, 1, default=0.8)
    colsample_bytree: float = within(0.01, 1, default=0.25)
    reg_lambda: float = within(0, 1e6, default=10.0)
    max_bin: int = within(2, 1024, default=64)


class _Progress(xgboost.callback.TrainingCallback):
    def __init__(self, advance: Callable[[int], object]) -> None:
        super().__init__()
        self.advance = advance

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        self.advance(1)
        return False


def _check_device(booster: xgboost.Booster, device: str) -> None:
    used = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
    if not used.startswith(device):
        raise DeviceError(
            f"XGBoost {xgboost.__version__} cannot use the GPU, and would run on {used}. Install "
            "a CUDA build that suits the driver (xgboost, not xgboost-cpu), or use --device cpu."
        )


def require_device(device: str) -> None:
    """Without a usable GPU, XGBoost only warns. Grow one tree, to find that out before the job."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        data = xgboost.DMatrix(np.eye(2, dtype=np.float32), np.arange(2))
        try:
            booster = xgboost.train({"device": device, "verbosity": 0}, data, 1)
        except xgboost.core.XGBoostError as error:
            raise DeviceError(f"XGBoost fails on {device}: {str(error).splitlines()[0]}") from None
    _check_device(booster, device)


def assign_folds(labels: Array, folds: int, seed: int) -> Array:
    """A random fold for each row, with both classes spread evenly."""
    backend = backend_of(labels)
    shuffled = permutation(backend, len(labels), seed)
    fold_of = backend.xp.empty(len(labels), dtype=np.int64)
    fold_of[shuffled[stable_order(labels[shuffled])]] = backend.xp.arange(len(labels)) % folds
    return fold_of


def _train(
    rows: Array,
    labels: Array,
    settings: StackerSettings,
    seed: int,
    backend: Backend,
    advance: Callable[[int], object],
) -> xgboost.Booster:
    parameters = vars(settings) | {
        "objective": "binary:logistic",
        "device": backend.name,
        "seed": seed,
    }
    del parameters["folds"], parameters["trees"]
    data = xgboost.QuantileDMatrix(rows, labels.astype(np.float32), max_bin=settings.max_bin)
    booster = xgboost.train(parameters, data, settings.trees, callbacks=[_Progress(advance)])
    _check_device(booster, backend.name)
    return booster


def fit_stacker(
    features: FeatureMatrix, labels: Array, settings: StackerSettings, seed: int, stages: Stages
) -> tuple[list[xgboost.Booster], Array]:
    """The folds' models, and each row's score from the model that did not see it."""
    backend = backend_of(labels)
    xp, boosters = backend.xp, []
    out_of_fold = xp.empty(len(labels), dtype=np.float32)
    with stages.stage("stacker fit", settings.folds * settings.trees, "trees") as advance:
        fold_of = assign_folds(labels, settings.folds, seed)
        for fold in range(settings.folds):
            seen, held = xp.flatnonzero(fold_of != fold), xp.flatnonzero(fold_of == fold)
            booster = _train(
                features.rows(seen), labels[seen], settings, seed + fold, backend, advance
            )
            out_of_fold[held] = booster.inplace_predict(features.rows(held))
            boosters.append(booster)
    return boosters, out_of_fold


def predict(
    boosters: list[xgboost.Booster], features: FeatureMatrix, which: Array, stages: Stages
) -> Array:
    """The models' mean probability for the rows `which`."""
    backend = backend_of(which)
    total, batch = backend.xp.zeros(len(which), dtype=np.float32), ROWS_PER_BATCH[backend.name]
    with stages.stage("scoring", len(which), "pairs") as advance:
        for first in range(0, len(which), batch):
            rows = features.rows(which[first : first + batch])
            for booster in boosters:
                total[first : first + batch] += booster.inplace_predict(rows)
            advance(len(rows))
    return total / np.float32(len(boosters))
