"""The XGBoost stacker."""

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost

from rapidsrec.backend import Array, backend_of
from rapidsrec.errors import DeviceError
from rapidsrec.ops.arrays import permutation, stable_order
from rapidsrec.progress import Stages
from rapidsrec.settings import Settings, within
from rapidsrec.stack.matrix import FeatureMatrix

ROWS_PER_BATCH = {"cpu": 1 << 15, "cuda": 1 << 19}


@dataclass(frozen=True, kw_only=True)
class StackerSettings(Settings):
    folds: int = within(2, 20, default=5)  # with a split by row
    trees: int = within(1, 100_000, default=400)
    patience: int = within(1, 100_000, default=30)  # with a split by pair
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


def train_booster(
    rows: Array,
    labels: Array,
    settings: StackerSettings,
    seed: int,
    advance: Callable[[int], object],
    watched: tuple[Array, Array] | None = None,
) -> xgboost.Booster:
    """With `watched` rows and labels, weigh the classes equally and stop where their loss does."""
    device = backend_of(rows).name
    parameters = vars(settings) | {"objective": "binary:logistic", "device": device, "seed": seed}
    del parameters["folds"], parameters["trees"], parameters["patience"]
    data = xgboost.QuantileDMatrix(rows, labels.astype(np.float32), max_bin=settings.max_bin)
    callbacks: list[xgboost.callback.TrainingCallback] = [_Progress(advance)]
    evals = []
    if watched is not None:
        parameters["scale_pos_weight"] = len(labels) / int(labels.sum()) - 1
        targets = watched[1].astype(np.float32)
        matrix = xgboost.QuantileDMatrix(watched[0], targets, ref=data, max_bin=settings.max_bin)
        evals.append((matrix, "watched"))
        callbacks.append(xgboost.callback.EarlyStopping(rounds=settings.patience, save_best=True))
    booster = xgboost.train(
        parameters, data, settings.trees, evals=evals, callbacks=callbacks, verbose_eval=False
    )
    _check_device(booster, device)
    return booster


def fit_out_of_fold(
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
            booster = train_booster(
                features.rows(seen), labels[seen], settings, seed + fold, advance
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
