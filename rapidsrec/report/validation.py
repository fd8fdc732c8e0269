"""The sections that describe the data and a trained stacker, from its validation rows."""

from collections.abc import Sequence

import numpy as np

from rapidsrec.backend import to_host
from rapidsrec.data.course import Course
from rapidsrec.metrics import classification, cuts
from rapidsrec.ops.ranks import best_first
from rapidsrec.pipeline.training import Training
from rapidsrec.report.page import grid, note, section, table
from rapidsrec.report.svg import bars, lines
from rapidsrec.stack.decision import ID_BITS

BINS = 10


def f1_by_share(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With probabilities for labels, the expected F1."""
    _, marked, hits = cuts(labels, scores)
    return marked / len(scores), 2 * hits / (marked + hits[-1])


def data_section(course: Course, more: Sequence[tuple[str, object]] = ()) -> str:
    graph, rows, tails = course.graph, len(course.train_keys), {}
    facts = [
        ("Users", graph.user_count - 1),
        ("Items", graph.item_count - 1),
        ("Training rows", rows),
    ]
    repeats = rows - graph.reads.nnz
    described: list[tuple[str, object]] = [
        *facts,
        ("Repeated rows", f"{repeats:,} ({repeats / rows:.1%})"),
    ]
    described += [("User links", graph.coauthors.nnz // 2), ("Item links", graph.citations.nnz)]
    for name, matrix in (("items of a user", graph.reads), ("readers of an item", graph.reads.T)):
        degrees = to_host(matrix.degrees)[:-1]
        described.append((f"Median and most {name}", f"{np.median(degrees):g}; {degrees.max():,}"))
        values, counts = np.unique(degrees, return_counts=True)
        tails[name] = values, counts[::-1].cumsum()[::-1]
    chart = lines("Degrees", "degree", "nodes with at least that", tails, log=True)
    return section("Data", grid(table(["", ""], [*described, *more]), chart))


class Judged:
    """The judged validation rows, on the host."""

    def __init__(self, training: Training, threshold: float) -> None:
        rows, self.training, self.threshold = training.validation_rows(), training, threshold
        self.scores, self.labels = to_host(rows.scores), to_host(rows.positive)
        self.user_degrees, self.users = to_host(rows.user_degrees), to_host(rows.keys) >> ID_BITS

    def precision_recall(self) -> str:
        _, marked, hits = cuts(self.labels, self.scores)
        curve = {"validation": (hits / hits[-1], hits / marked)}
        return lines("Precision and recall", "recall", "precision", curve)

    def calibration(self) -> str:
        bins = np.minimum(self.scores * BINS, BINS - 1).astype(int)
        sizes = np.bincount(bins)
        means = [
            np.bincount(bins, v)[sizes > 0] / sizes[sizes > 0] for v in (self.scores, self.labels)
        ]
        curves = {"validation": (means[0], means[1]), "perfect": ([0, 1], [0, 1])}
        return lines("Calibration", "mean score", "share that is true", curves)

    def _bucketed(self, title: str, values: np.ndarray, floors: Sequence[float]) -> str:
        rows, group = [], np.searchsorted(floors, values, side="right") - 1
        for at in np.unique(group):
            inside = group == at
            labels, marked = self.labels[inside], self.scores[inside] >= self.threshold
            span = dict.fromkeys(
                f"{end:.4g}" for end in (values[inside].min(), values[inside].max())
            )
            errors = int((marked & ~labels).sum()), int((labels & ~marked).sum())
            rows.append(
                [" to ".join(span), len(labels), *errors, classification(labels, marked)["f1"]]
            )
        return table([title, "Pairs", "False +", "False -", "F1"], rows)

    def errors_section(self) -> str:
        training, judged = self.training, to_host(self.training.judged)
        order, places = best_first(self.scores, self.users)
        tables = [
            self._bucketed("Item's readers", to_host(training.readers)[judged], (0, 1, 4, 11, 51)),
            self._bucketed("User's items", self.user_degrees, (0, 6, 21, 51, 201)),
            self._bucketed("Rank in the user", places[np.argsort(order)] + 1, (1, 2, 4, 11, 31)),
        ]
        if training.first_stage is not None:
            scores = to_host(training.first_stage)[judged]
            floors = np.quantile(scores, np.arange(5) / 5).tolist()
            tables.append(self._bucketed("LightGCN score", scores, [-np.inf, *floors[1:]]))
        return section(
            "Errors",
            note(f"Validation pairs, cut at a score of {self.threshold:.3f}."),
            grid(*tables),
        )


def model_section(training: Training) -> str:
    stacker = training.stacker
    importance = dict(sorted(stacker.importance().items(), key=lambda named: -named[1]))
    charts = [bars("Importance: share of the trees' gain", importance, ".1%")]
    losses = {name: to_host(loss) for name, loss in training.losses.items()}
    for title, unit, curves in (
        ("Stacker", "trees", stacker.about["curves"]),
        ("First stage", "steps", losses),
    ):
        numbered = {name: (np.arange(len(curve)) + 1, curve) for name, curve in curves.items()}
        if numbered:
            charts.append(lines(f"{title} training", unit, "", numbered))
    return section("Model", grid(*charts))
