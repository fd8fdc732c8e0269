"""The tables, plots and report of `ablate`."""

import csv
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from markupsafe import Markup

from rapidsrec.evaluation.ablation import Row
from rapidsrec.evaluation.report.page import Report, Section, Table, cell, report_path
from rapidsrec.evaluation.report.svg import bars, lines
from rapidsrec.evaluation.studies import TITLES
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.files import replacing

HEADS = {
    "variant": "Variant",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "auc": "AUC",
}
HEADS |= {"threshold": "Threshold", "columns": "Columns"}
MEASURE_NAMES = {"f1": "F1", "decided_f1": "F1 by the rule", "recall_at_20": "Recall@20"}
METHOD = (
    "Means over the split seeds, on validation pairs. A gain is paired by seed: in the ladder and "
    "the block count against the row above, for a block against no block, for a graph against the "
    "first block as it is, and otherwise against the recipe. Its interval is Student's, at 95%."
)


def _by_study(rows: list[Row]) -> dict[str, list[Row]]:
    return {study: list(group) for study, group in groupby(rows, lambda row: row["study"])}


def _title(study: str) -> str:
    return "The whole recipe" if study == "recipe" else TITLES.get(study, f"Sweep of {study}")


def _table(rows: list[Row]) -> Table:
    heads = HEADS | {rows[0]["gain_in"]: MEASURE_NAMES[rows[0]["gain_in"]]}

    def gain(row: Row) -> list[str]:
        low, high, mean = (
            None if row[k] is None else f"{row[k]:+.4f}" for k in ("gain_low", "gain_high", "gain")
        )
        return [mean or "", f"{low} to {high}" if low else "", row["verdict"] or ""]

    body = [[cell(row[key]) for key in heads] + gain(row) for row in rows]
    return Table([*heads.values(), "Gain", "Interval", "Verdict"], body)


def plots(rows: list[Row]) -> dict[str, Markup]:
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
                f"{study}: gain in {MEASURE_NAMES[measure]}", values, "+.4f", intervals
            )
    return charts


def markdown(rows: list[Row], with_plots: bool = True) -> str:
    parts, charts = ["# Ablation", METHOD], plots(rows) if with_plots else {}
    for study, group in _by_study(rows).items():
        heads, body = _table(group)
        text = "\n".join(
            f"| {' | '.join(map(str, cells))} |" for cells in (heads, ["---"] * len(heads), *body)
        )
        parts += [
            f"## {_title(study)}",
            text,
            *[f"![{study}]({study}.svg)"] * (f"{study}.svg" in charts),
        ]
    return "\n\n".join(parts) + "\n"


def _write_csv(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        # A spreadsheet would take a leading plus for a formula.
        writer.writerows(row | {"variant": row["variant"].replace("+ ", "with ")} for row in rows)


def write_ablation(
    out: Path, rows: list[Row], by_seed: list[Row], report: Report, context: Context
) -> Path:
    """`report` is that of the whole recipe. Returns the path of the page."""
    charts = plots(rows)
    studies = [
        Section(_title(study), [charts.get(f"{study}.svg", Markup())], table=_table(group))
        for study, group in list(_by_study(rows).items())[1:]
    ]
    headline = {"validation F1": rows[0]["f1"], "validation AUC": rows[0]["auc"]}
    accuracy = report.sections[0]._replace(title="The whole recipe, on the first seed")
    report = replace(
        report,
        subject=f"ablation of {report.subject}",
        headline=headline | {"split seeds": rows[0]["seeds"]},
        sections=[Section("Method", [], METHOD), *studies, accuracy, *report.sections[1:]],
    )
    page = report_path(out)
    texts = {"ablation.md": markdown(rows), page.name: report.as_html(context)} | charts
    with replacing(*(out / name for name in ("ablation.csv", "seeds.csv", *texts))) as drafts:
        _write_csv(drafts[0], rows)
        _write_csv(drafts[1], by_seed)
        for draft, text in zip(drafts[2:], texts.values(), strict=True):
            draft.write_text(text, "utf-8", "replace")
    return page
