"""The report of a training: accuracy on validation pairs, the data, the scorer and its errors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from markupsafe import Markup

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.graph import Graph
from rapidsrec.evaluation.report.page import Report, Section, Table
from rapidsrec.evaluation.report.svg import bars, lines
from rapidsrec.model.fitted import FittedModel
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.metrics import classification, cuts
from rapidsrec.ops.ranks import best_first
from rapidsrec.ranking.stacker import Stacker
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.files import digests_of, replacing
from rapidsrec.training.validation import Validation

BINS = 10


def f1_by_share(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With probabilities for labels, the expected F1."""
    _, marked, hits = cuts(labels, scores)
    return marked / len(scores), 2 * hits / (marked + hits[-1])


def _accuracy_section(validation: Validation, by_share: Markup | None) -> Section:
    labels, scores = to_host(validation.labels), to_host(validation.scores)
    _, marked, hits = cuts(labels, scores)
    bins = np.minimum(scores * BINS, BINS - 1).astype(int)
    sizes = np.bincount(bins)
    means = [np.bincount(bins, values)[sizes > 0] / sizes[sizes > 0] for values in (scores, labels)]
    calibration = {"validation": (means[0], means[1]), "perfect": ([0, 1], [0, 1])}
    precision = {"validation": (hits / hits[-1], hits / marked)}
    f1 = {"validation": f1_by_share(labels, scores)}
    charts = [
        lines("Precision and recall", "recall", "precision", precision),
        by_share or lines("F1 against share", "share marked", "F1", f1),
        lines("Calibration", "mean score", "share that is true", calibration),
    ]
    note = "Validation pairs are held-out edges against as many random non-edges."
    if "auc_across_users" in validation.metrics:
        note += " The AUC is against non-edges of the same users."
    if validation.metrics.get("inflated_by_repeats"):
        note += " Some of those edges are repeated in training, which inflates these figures."
    return Section("Accuracy", charts, note)


def _data_section(dataset: Dataset, more: Sequence[tuple[str, object]]) -> Section:
    edges, rows, tails = dataset.graph.interactions, len(dataset.events), {}
    facts: list[tuple[str, object]] = [
        ("Users", len(dataset.users)),
        ("Items", len(dataset.items)),
        ("Training rows", rows),
        ("Repeated rows", f"{rows - edges.nnz:,} ({1 - edges.nnz / rows:.1%})"),
    ]
    for name, relation in dataset.relations.items():
        facts.append((f"Links in {name}", relation.edges.nnz // (1 if relation.directed else 2)))
    for name, matrix in (("items of a user", edges), ("users of an item", edges.T)):
        degrees = to_host(matrix.degrees)[:-1]
        facts.append((f"Median and most {name}", f"{np.median(degrees):g}; {degrees.max():,}"))
        values, counts = np.unique(degrees, return_counts=True)
        tails[name] = values, counts[::-1].cumsum()[::-1]
    chart = lines("Degrees", "degree", "nodes with at least that", tails, log=True)
    return Section("Data", [Table(["", ""], [*facts, *more]), chart])


def _model_section(scorer: Stacker, validation: Validation) -> Section:
    importance = dict(sorted(scorer.importance().items(), key=lambda named: -named[1]))
    charts = [bars("Importance: share of the trees' gain", importance, ".1%")]
    losses = {name: to_host(loss) for name, loss in validation.losses.items()}
    for title, unit, curves in (
        ("Stacker", "trees", scorer.about["curves"]),
        ("First stage", "steps", losses),
    ):
        if numbered := {name: (np.arange(len(c)) + 1, c) for name, c in curves.items()}:
            charts.append(lines(f"{title} training", unit, "", numbered))
    return Section("Model", charts)


def _errors_section(validation: Validation, graph: Graph) -> Section:
    threshold, scores = validation.metrics["threshold"], to_host(validation.scores)
    all_labels, users = to_host(validation.labels), to_host(validation.users)

    def grouped(title: str, values: np.ndarray, floors: Sequence[float]) -> Table:
        rows, group = [], np.searchsorted(floors, values, side="right") - 1
        for inside in (group == at for at in np.unique(group)):
            labels, marked = all_labels[inside], scores[inside] >= threshold
            ends = dict.fromkeys(
                f"{end:.4g}" for end in (values[inside].min(), values[inside].max())
            )
            errors = int((marked & ~labels).sum()), int((labels & ~marked).sum())
            rows.append(
                [" to ".join(ends), len(labels), *errors, classification(labels, marked)["f1"]]
            )
        return Table([title, "Pairs", "False +", "False -", "F1"], rows)

    order, places = best_first(scores, users)
    tables = [
        grouped("Item's users", to_host(validation.item_degrees), (0, 1, 4, 11, 51)),
        grouped("User's items", to_host(graph.interactions.degrees)[users], (0, 6, 21, 51, 201)),
        grouped("Rank in the user", places[np.argsort(order)] + 1, (1, 2, 4, 11, 31)),
    ]
    if validation.first_stage_scores is not None:
        first_stage = to_host(validation.first_stage_scores)
        floors = np.quantile(first_stage, np.arange(1, 5) / 5).tolist()
        tables.append(grouped("LightGCN score", first_stage, [-np.inf, *floors]))
    return Section("Errors", tables, f"Validation pairs, cut at a score of {threshold:.3f}.")


def training_report(
    dataset: Dataset,
    recipe: Recipe,
    scorer: Stacker,
    validation: Validation,
    inputs: Mapping[Path, str],
    by_share: Markup | None = None,
    facts: Sequence[tuple[str, object]] = (),
) -> Report:
    """`by_share` replaces the chart of F1 against share, and `facts` join those of the data."""
    headline = {f"validation {name}": validation.metrics[name.lower()] for name in ("F1", "AUC")}
    sections = [
        _accuracy_section(validation, by_share),
        _data_section(dataset, facts),
        _model_section(scorer, validation),
        _errors_section(validation, dataset.graph),
    ]
    return Report(f"the {recipe.name} recipe", recipe, dataset.source, inputs, headline, sections)


def write_fit_report(
    path: Path,
    fitted: FittedModel,
    validation: Validation,
    files: Sequence[Path],
    context: Context,
    figures: Mapping[str, object] | None = None,
    sections: Sequence[Section] = (),
) -> None:
    """`figures` join the headline, and `sections` go first."""
    with context.stage("report"):
        inputs = digests_of(files)
        report = training_report(fitted.dataset, fitted.recipe, fitted.scorer, validation, inputs)
    recall = fitted.metrics["ranking"].get("recall_at_20")
    headline = {**report.headline, "validation Recall@20": recall, **(figures or {})}
    report = replace(report, headline=headline, sections=[*sections, *report.sections])
    with replacing(path) as (draft,):
        draft.write_text(report.as_html(context), "utf-8", "replace")
