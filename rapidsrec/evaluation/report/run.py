"""The report of `run`: that of its training, with the candidates' scores and the cut."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from rapidsrec.competition.predict import Predictions
from rapidsrec.evaluation.report.page import Report
from rapidsrec.evaluation.report.svg import lines
from rapidsrec.evaluation.report.training import f1_by_share, training_report
from rapidsrec.model.fitted import FittedModel
from rapidsrec.ops.backend import to_host
from rapidsrec.training.validation import Validation

CHARTED_ROWS = 100_000


def _shares(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts, edges = np.histogram(scores, 25, (0, 1))
    return (edges[1:] + edges[:-1]) / 2, counts / max(len(scores), 1)


def run_report(
    fitted: FittedModel, validation: Validation, result: Predictions, inputs: Mapping[Path, str]
) -> Report:
    data, decision = result.metrics["data"], result.metrics["decision"]
    rows, known, marked = (
        data["candidates"],
        data["known_positives"],
        decision["predicted_positives"],
    )
    labels, scores = to_host(validation.labels), to_host(validation.scores)
    charted = slice(0, None, len(result.sample.scores) // CHARTED_ROWS + 1)
    sample = to_host(result.sample.scores[charted])
    curves = {"validation": f1_by_share(labels, scores)}
    if result.share is not None:
        expected = result.sample.probabilities(result.share), result.sample.merit
        curves["candidates, expected"] = f1_by_share(*(to_host(each[charted]) for each in expected))
    cut = None if marked is None else (f"cut: {marked / rows:.1%}", marked / rows)
    by_share = lines("F1 against share", "share marked", "F1", curves, mark=cut)
    facts = [
        ("Candidates", rows),
        ("Candidates that are training edges", f"{known:,} ({known / rows:.1%})"),
    ]
    report = training_report(
        fitted.dataset, fitted.recipe, fitted.scorer, validation, inputs, by_share, facts
    )
    spread = {"validation": _shares(scores), "new candidates": _shares(sample[sample < 1])}
    chart = lines("Validation and candidate scores", "score", "share of pairs", spread)
    accuracy, *rest = report.sections
    figures = {"candidates": rows, f"marked by the rule {decision['rule']}": marked}
    return replace(
        report,
        headline={**report.headline, **figures},
        sections=[accuracy._replace(blocks=[*accuracy.blocks, chart]), *rest],
    )
