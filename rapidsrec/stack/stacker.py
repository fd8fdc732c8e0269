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

ROWS_PER_BATCH = {"cpu": 1 << 13, "cuda": 1 << 19}

Labelled = tuple[Array, Array]  # rows and labels
Scorer = Callable[[Array], Array]  # from rows to probabilities


@dataclass(frozen=True, kw_only=True)
class StackerSettings(Settings):
    folds: int = within(2, 20, default=5)  # with a split by row
    trees: int = within(1, 100_000, default=400)
    patience: int = within(1, 100_000, default=30)  # with a split by pair
    network_steps: int = within(0, 1_000_000, default=0)  # at most; with a split by pair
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


def _train_booster(
    rows: Array,
    labels: Array,
    settings: StackerSettings,
    seed: int,
    advance: Callable[[int], object],
    watched: Labelled | None = None,
) -> xgboost.Booster:
    """With `watched` rows and labels, weigh the classes equally and stop where their loss does."""
    device = backend_of(rows).name
    parameters = vars(settings) | {"objective": "binary:logistic", "device": device, "seed": seed}
    for ours in ("folds", "trees", "patience", "network_steps"):
        del parameters[ours]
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
) -> tuple[Scorer, Array]:
    """The mean of a model per fold, and each row's score from the model that did not see it."""
    backend = backend_of(labels)
    xp, boosters = backend.xp, []
    out_of_fold = xp.empty(len(labels), dtype=np.float32)
    with stages.stage("stacker fit", settings.folds * settings.trees, "trees") as advance:
        fold_of = assign_folds(labels, settings.folds, seed)
        for fold in range(settings.folds):
            seen, held = xp.flatnonzero(fold_of != fold), xp.flatnonzero(fold_of == fold)
            booster = _train_booster(
                features.rows(seen), labels[seen], settings, seed + fold, advance
            )
            out_of_fold[held] = booster.inplace_predict(features.rows(held))
            boosters.append(booster)
    return lambda rows: sum(b.inplace_predict(rows) for b in boosters) / len(boosters), out_of_fold


def fit_calibrated(
    seen: Labelled, watched: Labelled, settings: StackerSettings, seed: int, stages: Stages
) -> Scorer:
    """Trees stopped on the watched rows, averaged with a network if that lowers their loss."""
    xp = backend_of(seen[0]).xp
    with stages.stage("stacker fit", settings.trees, "trees", ends_early=True) as advance:
        booster = _train_booster(*seen, settings, seed, advance, watched)

    def trees(rows: Array) -> Array:
        return booster.inplace_predict(rows, predict_type="margin")

    def loss(log_odds: Callable[[Array], Array]) -> float:
        return float(xp.logaddexp(0, xp.where(watched[1], -1, 1) * log_odds(watched[0])).mean())

    chosen: Callable[[Array], Array] = trees
    if settings.network_steps:
        from rapidsrec.stack.network import step_count, train_network  # `fast` needs no PyTorch

        steps = step_count(len(seen[1]), settings.network_steps)
        with stages.stage("network fit", steps, "steps") as advance:
            network = train_network(*seen, steps, seed, advance)
            chosen = min(trees, lambda rows: (trees(rows) + network(rows)) / 2, key=loss)
    return lambda rows: 1 / (1 + xp.exp(-chosen(rows).astype(np.float64)))


def predict(scorer: Scorer, features: FeatureMatrix, which: Array, stages: Stages) -> Array:
    """The scores of the rows `which`."""
    backend = backend_of(which)
    scores, batch = backend.xp.empty(len(which), dtype=np.float32), ROWS_PER_BATCH[backend.name]
    with stages.stage("scoring", len(which), "pairs") as advance:
        for first in range(0, len(which), batch):
            rows = features.rows(which[first : first + batch])
            scores[first : first + batch] = scorer(rows)
            advance(len(rows))
    return scores
