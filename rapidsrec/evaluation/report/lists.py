"""The part of a report that sets a model's lists beside the baselines'."""

from collections.abc import Mapping
from typing import Any

from rapidsrec.evaluation.report.page import Section, Table
from rapidsrec.evaluation.report.svg import bars


def lists_section(found: Mapping[str, Any], k: int, recall: str) -> Section:
    """`found` is what `evaluate` returns, and `recall` its name for the recall at `k`."""
    methods = {
        n: each for n, each in found.items() if isinstance(each, dict) and "intervals" in each
    }
    metrics = [name for name, value in methods["model"].items() if isinstance(value, float)]
    rows = [[name, *(each[metric] for metric in metrics)] for name, each in methods.items()]

    def grouped(title: str, key: str, unit: str) -> Table:
        groups = found[key]
        sizes = [unit.replace("_", " "), *(group[unit] for group in groups.values())]
        recalls = [[name, *(group[name] for group in groups.values())] for name in methods]
        return Table([title, *groups], [sizes, *recalls])

    chart = bars(
        f"Recall@{k}, with 95% intervals",
        {name: each[recall] for name, each in methods.items()},
        ".4f",
        {name: each["intervals"][recall] for name, each in methods.items()},
    )
    blocks = [
        grouped("By user's items", "by_history", "users"),
        grouped("By item's users", "by_popularity", "held_out"),
    ]
    lead, (low, high) = found["lead"], found["lead"]["interval"]
    note = (
        f"Against the best baseline, {lead['over']}, Recall@{k} is {lead['recall']:+.4f} "
        f"({low:+.4f} to {high:+.4f}). The tables below give it by degree in the training data."
    )
    return Section("Held-out lists", [chart, *blocks], note, Table(["Method", *metrics], rows))
