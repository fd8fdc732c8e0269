"""The report of `run`."""

from typing import Any

import numpy as np

from rapidsrec.backend import to_host
from rapidsrec.data.course import TRAIN, Course
from rapidsrec.pipeline.predict import Predictions
from rapidsrec.recipes import Recipe
from rapidsrec.report.page import figures, grid, note, page, repeat_section, section, stages_section
from rapidsrec.report.svg import lines
from rapidsrec.report.validation import Judged, data_section, f1_by_share, model_section
from rapidsrec.stack.calibration import probabilities

CHARTED_ROWS = 100_000


def _shares(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts, edges = np.histogram(scores, 25, (0, 1))
    return (edges[1:] + edges[:-1]) / 2, counts / max(len(scores), 1)


def findings(course: Course, result: Predictions) -> list[str]:
    """The sections that take any time to work out."""
    metrics, rows = result.metrics, course.candidate_count
    judged, known = (
        Judged(result.training, metrics["validation"]["threshold"]),
        metrics["data"]["known_positives"],
    )
    sample = to_host(result.sample[:: len(result.sample) // CHARTED_ROWS + 1])
    curves = {"validation": f1_by_share(judged.labels, judged.scores)}
    if result.share is not None:
        curves["candidates, expected"] = f1_by_share(probabilities(sample, result.share), sample)
    marked = metrics["decision"]["predicted_positives"] / rows
    scores = {"validation": _shares(judged.scores), "new candidates": _shares(sample[sample < 1])}
    charts = grid(
        judged.precision_recall(),
        lines(
            "F1 against share", "share marked", "F1", curves, mark=(f"cut: {marked:.1%}", marked)
        ),
        judged.calibration(),
        lines("Validation and candidate scores", "score", "share of pairs", scores),
    )
    overlap = [
        ("Candidates", rows),
        ("Candidates that are training edges", f"{known:,} ({known / rows:.1%})"),
    ]
    caution = "Validation pairs are held-out edges against as many uniform non-edges."
    if metrics["validation"].get("inflated_by_repeats"):
        caution += " Some of those edges are repeated in training, which inflates these figures."
    return [
        section("Accuracy", note(caution), charts),
        data_section(course, overlap),
        model_section(result.training),
        judged.errors_section(),
    ]


def run_page(course: Course, recipe: Recipe, metrics: dict[str, Any], sections: list[str]) -> str:
    validation, decision = metrics["validation"], metrics["decision"]
    headline = {
        "validation F1": validation["f1"],
        "validation AUC": validation["auc"],
        "candidates": course.candidate_count,
        f"marked by the rule {decision['rule']}": decision["predicted_positives"],
        "seconds": f"{metrics['stages'][-1]['seconds']:.1f}",
    }
    return page(
        f"{course.paths[TRAIN].resolve().parent.name}: the {recipe.name} recipe",
        figures(headline),
        *sections,
        stages_section(metrics["stages"]),
        repeat_section(course, recipe, metrics["device"]),
    )
