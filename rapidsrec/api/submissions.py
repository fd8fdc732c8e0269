"""New submissions from saved scores: other decision rules, sweeps, and rank blends."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rapidsrec.api.keywords import JsonObject, PathLike, Rule, public
from rapidsrec.competition.decision import even_sample, likely_share, top_share
from rapidsrec.competition.saved import Result, read_run, write_submissions
from rapidsrec.errors import InputError, SettingError, check_range
from rapidsrec.ops.metrics import classification
from rapidsrec.ops.ranks import ranks
from rapidsrec.recipes.recipe import decision_changes
from rapidsrec.recipes.tables import DecisionSettings
from rapidsrec.runtime import trace

Values = float | Sequence[float] | None


def _listed(values: Values) -> list[Any]:
    return list(dict.fromkeys(np.atleast_1d(values).tolist())) if values is not None else [None]


@public
def decide(
    run: PathLike,
    out: PathLike,
    *,
    rule: Rule | None = None,
    share: Values = None,
    threshold: Values = None,
) -> list[JsonObject]:
    """Write new submissions from the scores that `run` saved, under another decision rule.

    Args:
        run: The folder that `run` wrote.
        out: A `.csv` file, or a folder if there are several shares or thresholds.
        rule: As for `run`. With no rule, share or threshold, the run's own rule is used.
        share: Mark this share of all rows. A list gives a submission for each.
        threshold: Mark scores of at least this. A list gives a submission for each.

    Returns:
        For each submission: its "file", the number of rows "marked", and the number "changed"
        from the run's own submission.

    Example:
        >>> [row["file"] for row in rapidsrec.decide("out", "sweep", share=[0.4, 0.5])]
        ['sweep/share-0.4.csv', 'sweep/share-0.5.csv']
    """
    sweep = [decision_changes(rule, s, t) for s in _listed(share) for t in _listed(threshold)]
    with trace.span("read"):
        saved = read_run(Path(run))
    chances = saved.rows.probabilities(likely_share(even_sample([saved.rows])))

    def result(changes: dict[str, Any], settings: DecisionSettings) -> Result:
        with trace.span("decide"):
            marked, cut = saved.decide(settings)
        if saved.calibrated:
            cut["expected_f1"] = classification(chances, marked)["f1"]
        return "-".join(map(str, changes.values())) or cut["rule"], marked, cut

    rules = list(map(saved.rule, sweep))  # a bad one is refused before any file is written
    return write_submissions(map(result, sweep, rules), len(sweep), Path(out), [saved])


@public
def blend(
    anchor: PathLike,
    others: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    weight: Values = 0.15,
    share: float | None = None,
) -> list[JsonObject]:
    """Write a submission from a mix of several runs' ranks.

    Args:
        anchor: The folder of the run that you trust most.
        others: The folders of other runs on the same candidates.
        out: A `.csv` file, or a folder if there are several weights.
        weight: The weight of the others' mean rank. A list gives a submission for each.
        share: The share of rows to mark. By default, as many as the anchor marked.

    Returns:
        As `decide` does.

    Example:
        >>> other = rapidsrec.run("course", "other", recipe="fast", seed=1)
        >>> rapidsrec.blend("out", "other", "blend.csv", weight=0.3)[0]["weight"]
        0.3
    """
    weights = _listed(weight)
    for name, value in [*(("weight", w) for w in weights), ("share", share or 0)]:
        check_range(name, value, 0, 1)
    folders = [anchor, *([others] if isinstance(others, str | Path) else others)]
    if len(folders) < 2:
        raise SettingError("a blend needs another run besides the anchor")
    with trace.span("read"):
        first, *rest = runs = [read_run(Path(folder)) for folder in folders]
    for run in rest:
        if not np.array_equal(run.rows.keys, first.rows.keys):
            raise InputError(
                run.folder, f"its candidates are not those of {first.folder}, in that order"
            )
    if share is None:
        if first.submitted is None:
            raise InputError(first.folder, "this run made no cut to follow; pass --share")
        share = float(first.submitted.mean())
    one_group, wanted = np.zeros(len(first.rows.keys), dtype=np.int32), share
    own, *theirs = (ranks(run.rows.merit, one_group)[0] / len(one_group) for run in runs)

    def result(weight: float) -> Result:
        mixed = ((1 - weight) * own + weight * np.mean(theirs, axis=0)).astype(np.float32)
        marked = next(top_share([replace(first.rows, scores=mixed, adapted=None)], wanted))
        return f"blend-{weight}", marked, {"weight": weight, "share": wanted}

    return write_submissions(map(result, weights), len(weights), Path(out), runs)
