"""The stacker: from feature columns to a probability."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rapidsrec.engines.credits import credit
from rapidsrec.features.common.matrix import FeatureMatrix
from rapidsrec.ops.arrays import permutation, random_words, run_starts, stable_order
from rapidsrec.ops.backend import Array, Backend, Rebuildable, backend_of, to_host
from rapidsrec.ops.memory import block_count
from rapidsrec.ranking.inference import load_network
from rapidsrec.ranking.trees import LIBRARIES, Labelled, TreeSettings
from rapidsrec.runtime.bundle import Bundle, as_json, nested, under
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.settings import within
from rapidsrec_kernels.portable.hashing import RANGE

ROWS_PER_BATCH = {"cpu": 1 << 13, "cuda": 1 << 19}
COPY_BYTES = 32  # per cell of a batch, with the network's float64 copies
# With fewer validation rows of either class, a fitted calibration is noisier than none.
MIN_CALIBRATED = 200
# The network's share of an explanation is gathered along this many steps.
PATH_STEPS = 32
# Trees see each row whose probability the network misses by this much, and a share of the rest.
HARD_ERROR, LEAST_CHANCE = 0.05, 0.05


class StackerSettings(TreeSettings):
    folds: int = within(2, 20, default=5)  # with a split by row
    network_steps: int = within(0, 1_000_000, default=0)  # at most; with a split by pair


def _sigmoid(log_odds: Array) -> Array:
    return 1 / (1 + backend_of(log_odds).xp.exp(-log_odds.astype(np.float64)))


@dataclass(frozen=True, eq=False)
class Stacker(Rebuildable):
    """The mean probability of one or more sets of trees, each averaged with the network if any.

    A ranker may be a network alone.

    `parts` holds "about" (JSON), "trees/N", and "network/..." with "typical", a row of medians.
    """

    parts: Bundle

    @cached_property
    def about(self) -> dict[str, Any]:
        """The `library`, the `columns`, the calibration `line` and the training `curves`."""
        return json.loads(self.parts["about"])

    @property
    def columns(self) -> list[str]:
        return self.about["columns"]

    @property
    def backend(self) -> Backend:
        return backend_of(self.parts["typical"])

    @cached_property
    def _trees(self) -> list[Any]:
        load = LIBRARIES[self.about["library"]]
        return [load(model, self.backend) for model in under("trees", self.parts).values()]

    @cached_property
    def _network(self) -> Callable[[Array], Array] | None:
        return load_network(weights) if (weights := under("network", self.parts)) else None

    def log_odds(self, rows: Array) -> list[Array]:
        """By each set of trees."""
        by_row, (slope, offset) = self.backend.xp.ascontiguousarray, self.about["line"]
        margins = [trees.margins(by_row(rows)) for trees in self._trees]
        if self._network:
            own = self._network(rows)
            margins = [(margin + own) / 2 for margin in margins] or [own]
        return [slope * margin.astype(np.float64) + offset for margin in margins]

    def predict(
        self, features: FeatureMatrix, context: Context, which: Array | None = None
    ) -> Array:
        """The scores of the rows `which`, or of all."""
        xp, row_bytes = self.backend.xp, COPY_BYTES * len(self.columns)
        batch = block_count(self.backend, ROWS_PER_BATCH[self.backend.name], row_bytes)
        used = FeatureMatrix({name: features.columns[name] for name in self.columns})
        count = len(used.columns[self.columns[0]] if which is None else which)
        scores = xp.empty(count, dtype=np.float32)
        with context.stage("scoring", count, "pairs") as advance:
            if self._trees:
                credit(LIBRARIES[self.about["library"]].name)
            for first in range(0, count, batch):
                last = first + batch
                rows = used.span(first, last) if which is None else used.rows(which[first:last])
                members = self.log_odds(rows)
                scores[first:last] = sum(map(_sigmoid, members)) / len(members)
                advance(len(members[0]))
        return scores

    def _by_family(self, values: np.ndarray) -> dict[str, float]:
        totals: dict[str, float] = {}
        for column, value in zip(self.columns, values.tolist(), strict=True):
            totals[column.partition(".")[0]] = totals.get(column.partition(".")[0], 0) + value
        return totals

    def importance(self) -> dict[str, float]:
        """Each family's share of the trees' gain."""
        gains = np.sum([trees.gains() for trees in self._trees], axis=0)
        return self._by_family(gains / (gains.sum() or 1))

    def contributions(self, features: FeatureMatrix) -> dict[str, float]:
        """For one row and one set of trees: "base" and each family's part of the log-odds."""
        row = np.array([[float(features.columns[name][0]) for name in self.columns]], "f")
        parts = [trees.contributions(row)[0].astype(float) for trees in self._trees[:1]]
        if self._network:  # columns move in turn, in small steps, from typical values to the row's
            typical, count = to_host(self.parts["typical"]), row.shape[1]
            moves = np.tile(np.eye(count), (PATH_STEPS, 1)).cumsum(axis=0) / PATH_STEPS
            path = typical + np.vstack([np.zeros(count), moves]) * (row - typical).astype(float)
            along = to_host(self._network(self.backend.xp.asarray(path))).astype(float)
            parts.append(np.append(np.diff(along).reshape(-1, count).sum(0), along[0]))
        values, (slope, offset) = np.mean(parts, axis=0), self.about["line"]
        return {"base": float(slope * values[-1] + offset)} | self._by_family(slope * values[:-1])

    def with_parts(self, parts: Bundle, **about: object) -> "Stacker":
        return Stacker(self.parts | parts | {"about": as_json(self.about | about)})


def _grow(
    columns: list[str],
    sets: list[Callable[[], tuple[Labelled, Labelled | None]]],
    settings: TreeSettings,
    context: Context,
    stage: str = "stacker fit",
) -> Stacker:
    library, models, curves = LIBRARIES[settings.library], {}, {}
    with context.stage(stage, len(sets) * settings.trees, "trees", ends_early=True) as advance:
        credit(library.name)
        for number, make in enumerate(sets):
            training, validation = make()
            models[str(number)], curve = library.grow(
                training, validation, settings, context.seed + number, advance
            )
            measure = "NDCG" if settings.objective == "ranking" else "loss"
            rows = "training" if validation is None else "validation"
            curves[f"{library.name}, {rows} {measure}"] = curve
    return _stacker(nested(trees=models), training.rows, settings.library, columns, curves)


def _stacker(
    parts: Bundle, rows: Array, library: str, columns: list[str], curves: dict[str, list[float]]
) -> Stacker:
    """With no calibration."""
    sample = rows[:: len(rows) // 10_000 + 1]
    typical = backend_of(rows).xp.sort(sample, axis=0)[len(sample) // 2].copy()
    about = {"library": library, "columns": columns, "line": [1, 0], "curves": curves}
    return Stacker(parts | {"typical": typical, "about": as_json(about)})


def fit_weighted(
    columns: list[str], training: Labelled, settings: TreeSettings, context: Context, stage: str
) -> Stacker:
    """All of `settings.trees`, with no calibration."""
    return _grow(columns, [lambda: (training, None)], settings, context, stage)


def assign_folds(labels: Array, folds: int, seed: int) -> Array:
    """A random fold for each row, with both classes spread evenly."""
    backend = backend_of(labels)
    shuffled = permutation(backend, len(labels), seed)
    fold_of = backend.xp.empty(len(labels), dtype=np.int64)
    fold_of[shuffled[stable_order(labels[shuffled])]] = backend.xp.arange(len(labels)) % folds
    return fold_of


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled rows, sorted by group."""

    features: FeatureMatrix
    labels: Array
    groups: Array

    def where(self, mask: Array) -> Labelled:
        which = backend_of(mask).xp.flatnonzero(mask)
        return Labelled(self.features.rows(which), self.labels[which], self.groups[which])


def fit_out_of_fold(
    examples: Examples, settings: StackerSettings, context: Context
) -> tuple[Stacker, Array]:
    """The mean of a model per fold, and each row's score from the model that did not see it."""
    fold_of = assign_folds(examples.labels, settings.folds, context.seed)
    sets: list[Any] = [
        lambda n=n: (examples.where(fold_of != n), None) for n in range(settings.folds)
    ]
    stacker = _grow(list(examples.features.columns), sets, settings, context)
    scores = context.backend.xp.empty(len(fold_of), dtype=np.float32)
    for fold, trees in enumerate(stacker._trees):
        scores[fold_of == fold] = _sigmoid(trees.margins(examples.where(fold_of == fold).rows))
    return stacker, scores


def _hard_rows(training: Labelled, network: Callable[[Array], Array], seed: int) -> Labelled:
    """A sample, weighted to stand for all. Trees learn little from the rows that are easy."""
    (rows, labels, groups, _), backend = training, backend_of(training.rows)
    step, xp = ROWS_PER_BATCH[backend.name], backend.xp
    margins = xp.concatenate([network(rows[at : at + step]) for at in range(0, len(rows), step)])
    errors = _sigmoid(xp.where(labels, -margins, margins))
    chances = (errors / HARD_ERROR).clip(LEAST_CHANCE, 1).astype(np.float32)
    kept = random_words(backend, len(rows), seed) < chances * np.float64(RANGE)
    return Labelled(rows[kept], labels[kept], groups[kept], 1 / chances[kept])


def fit_calibrated(
    examples: Examples,
    is_training: Array,
    is_validation: Array,
    settings: TreeSettings,
    context: Context,
    stage: str = "stacker fit",
) -> Stacker:
    """Trees stopped on the validation rows, averaged with a network if that lowers their loss.

    The result is calibrated on those rows.
    """
    training, validation = examples.where(is_training), examples.where(is_validation)
    columns = list(examples.features.columns)
    network = {}
    if isinstance(settings, StackerSettings) and settings.network_steps:
        from rapidsrec.ranking.network import step_count, train_network

        steps = step_count(len(training.labels), settings.network_steps)
        with context.stage("network fit", steps, "steps") as advance:
            network = train_network(training.rows, training.labels, steps, context.seed, advance)
            if settings.objective == "logistic":
                training = _hard_rows(training, load_network(network), context.seed)
    trees = _grow(columns, [lambda: (training, validation)], settings, context, stage)
    choices = [trees, trees.with_parts(nested(network=network))] if network else [trees]
    return _best_calibrated(choices, validation, context)


def fit_list_network(
    examples: Examples,
    is_training: Array,
    is_validation: Array,
    most_steps: int,
    width: int,
    context: Context,
    stage: str,
) -> Stacker:
    """A network alone, which learns to order each group, calibrated on the validation rows."""
    from rapidsrec.ranking.network import list_step_count, train_on_lists

    rows, labels, lists, _ = examples.where(is_training)
    steps = list_step_count(int(run_starts(lists).sum()), most_steps)
    with context.stage(stage, steps, "steps") as advance:
        credit("PyTorch")
        weights = train_on_lists(rows, labels, lists, steps, context.seed, advance, width)
    stacker = _stacker(
        nested(network=weights), rows, "xgboost", list(examples.features.columns), {}
    )
    del rows
    return _best_calibrated([stacker], examples.where(is_validation), context)


def _best_calibrated(choices: list[Stacker], validation: Labelled, context: Context) -> Stacker:
    xp, labels = context.backend.xp, validation.labels

    def calibrated(stacker: Stacker) -> tuple[float, Stacker]:
        log_odds, line = stacker.log_odds(validation.rows)[0], (1.0, 0.0)
        if not stacker._trees or min(int(labels.sum()), int((~labels).sum())) >= MIN_CALIBRATED:
            fitted = context.engine.estimators.calibration(log_odds, labels)
            line = fitted if fitted[0] > 0 else line
        losses = xp.logaddexp(0, xp.where(labels, -1, 1) * (line[0] * log_odds + line[1]))
        return float(losses.mean()), stacker.with_parts({}, line=line)

    with context.stage("calibration", len(labels), "pairs"):
        return min(map(calibrated, choices), key=lambda choice: choice[0])[1]
