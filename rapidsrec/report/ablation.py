"""The tables, plots and report of `ablate`."""

from itertools import groupby
from typing import Any

from rapidsrec.data.course import TRAIN, Course
from rapidsrec.experiments.studies import TITLES
from rapidsrec.pipeline.training import Training
from rapidsrec.report.page import (
    cell,
    figures,
    grid,
    note,
    page,
    repeat_section,
    section,
    stages_section,
    table,
)
from rapidsrec.report.svg import bars, lines
from rapidsrec.report.validation import Judged, data_section, f1_by_share, model_section

Row = dict[str, Any]
HEADS = {
    "variant": "Variant",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "auc": "AUC",
}
HEADS |= {"threshold": "Threshold", "columns": "Columns"}
MEASURES = {"f1": "F1", "decided_f1": "F1 by the rule", "recall_at_20": "Recall@20"}
METHOD = (
    "Means over the split seeds, on validation pairs. A gain is paired by seed: in the ladder and "
    "the block count against the row above, for a block against no block, for a graph against the "
    "first block as it is, and otherwise against the recipe. Its interval is Student's, at 95%."
)


def _by_study(rows: list[Row]) -> dict[str, list[Row]]:
    return {study: list(group) for study, group in groupby(rows, lambda row: row["study"])}


def _title(study: str) -> str:
    return "The whole recipe" if study == "recipe" else TITLES.get(study, f"Sweep of {study}")


def _table(rows: list[Row]) -> tuple[list[str], list[list[str]]]:
    heads = HEADS | {rows[0]["gain_in"]: MEASURES[rows[0]["gain_in"]]}

    def gain(row: Row) -> list[str]:
        low, high, mean = (
            None if row[k] is None else f"{row[k]:+.4f}" for k in ("gain_low", "gain_high", "gain")
        )
        return [mean or "", f"{low} to {high}" if low else "", row["verdict"] or ""]

    body = [[cell(row[key]) for key in heads] + gain(row) for row in rows]
    return [*heads.values(), "Gain", "Interval", "Verdict"], body


def plots(rows: list[Row]) -> dict[str, str]:
    """SVG by file name. A study's name is ours, or a checked path of settings."""
    charts = {}
    for study, group in _by_study(rows).items():
        measure, gains = group[0]["gain_in"], [row for row in group if row["gain"] is not None]
        if study == "block-count":
            curve = [int(row["variant"]) for row in group], [row["f1"] for row in group]
            charts[f"{study}.svg"] = lines(_title(study), "blocks", "", {"F1": curve})
        elif gains:
            intervals = {
                r["variant"]: (r["gain_low"], r["gain_high"])
                for r in gains
                if r["gain_low"] is not None
            }
            values = {row["variant"]: row["gain"] for row in gains}
            charts[f"{study}.svg"] = bars(
                f"{study}: gain in {MEASURES[measure]}", values, "+.4f", intervals
            )
    return charts


def markdown(rows: list[Row], with_plots: bool = True) -> str:
    parts, charts = ["# Ablation", METHOD], plots(rows) if with_plots else {}
    for study, group in _by_study(rows).items():
        heads, body = _table(group)
        text = "\n".join(
            f"| {' | '.join(cells)} |" for cells in (heads, ["---"] * len(heads), *body)
        )
        parts += [
            f"## {_title(study)}",
            text,
            *[f"![{study}]({study}.svg)"] * (f"{study}.svg" in charts),
        ]
    return "\n\n".join(parts) + "\n"


def ablation_page(course: Course, whole: Training, rows: list[Row], charts: dict[str, str]) -> str:
    judged = Judged(whole, whole.metrics()["threshold"])
    by_share = lines(
        "F1 against share",
        "share marked",
        "F1",
        {"validation": f1_by_share(judged.labels, judged.scores)},
    )
    studies = [
        section(_title(study), table(*_table(group)), grid(charts.get(f"{study}.svg", "")))
        for study, group in list(_by_study(rows).items())[1:]
    ]
    return page(
        f"{course.paths[TRAIN].resolve().parent.name}: ablation of the {whole.recipe.name} recipe",
        figures(
            {
                "validation F1": rows[0]["f1"],
                "validation AUC": rows[0]["auc"],
                "split seeds": rows[0]["seeds"],
            }
        ),
        note(METHOD),
        *studies,
        section(
            "The whole recipe, on the first seed",
            grid(judged.precision_recall(), by_share, judged.calibration()),
        ),
        data_section(course, [("Candidates", course.candidate_count)]),
        model_section(whole),
        judged.errors_section(),
        stages_section(whole.stages.summary()),
        repeat_section(course, whole.recipe, whole.stages.backend.name),
    )
