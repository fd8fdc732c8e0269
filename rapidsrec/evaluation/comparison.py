"""A model's lists beside the baselines', on held-out interactions."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from rapidsrec.data.graph import Graph
from rapidsrec.data.sources import Edges
from rapidsrec.evaluation.baselines import tuned_baselines
from rapidsrec.evaluation.holdout import HeldOut, Lists, model_lists
from rapidsrec.model.fitted import FittedModel
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.metrics import mean_interval
from rapidsrec.runtime.context import Context

# The lowest degree of each group of users, and of items.
FLOORS = (0, 1, 5, 20, 100)
_GROUPS = [f"{low} to {high - 1}" if low else "0" for low, high in pairwise(FLOORS)]
_GROUPS.append(f"{FLOORS[-1]} or more")


def metric_name(metric: str, k: int, lengths: Sequence[int]) -> str:
    return f"{metric}@{k}" if len(lengths) > 1 else metric


def _figures(held: HeldOut, lists: Lists, lengths: Sequence[int]) -> dict[str, Any]:
    means, intervals = dict[str, float](), {}
    for k in lengths:
        for metric, values in held.by_user(lists, k).items():
            name = metric_name(metric, k, lengths)
            means[name], intervals[name] = float(values.mean()), mean_interval(values, 0, 1)
        means[metric_name("coverage", k, lengths)] = held.coverage(lists, k)
    return means | {"intervals": intervals}


def _by_degree(degrees: np.ndarray, recalls: Mapping[str, np.ndarray], unit: str) -> dict[str, Any]:
    groups, found = np.searchsorted(FLOORS, degrees, side="right") - 1, {}
    for group in np.unique(groups):
        inside = groups == group
        means = {name: float(values[inside].mean()) for name, values in recalls.items()}
        found[_GROUPS[group]] = {unit: int(inside.sum())} | means
    return found


def _lead(recalls: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Over the best baseline. Users are paired, so the interval is narrower than either's own."""
    best = max((name for name in recalls if name != "model"), key=lambda n: recalls[n].mean())
    gains = recalls["model"] - recalls[best]
    return {"over": best, "recall": float(gains.mean()), "interval": mean_interval(gains, -1, 1)}


def _likely_split(graph: Graph, held: HeldOut) -> str:
    if not graph.has_times:
        return "random"
    return "last" if len(held.keys) == len(held.users) else "time"


def evaluate_lists(
    fitted: FittedModel,
    test: Edges,
    lengths: Sequence[int],
    context: Context,
    split: str | None = None,
    repeats: bool = False,
) -> dict[str, Any]:
    """`split` says how `test` was cut, if we know. The baselines are tuned on a split like it."""
    dataset, held, longest = fitted.dataset, HeldOut(fitted.dataset, test, repeats), max(lengths)
    graph, first, settings = dataset.graph, lengths[0], {}
    lists = {"model": model_lists(fitted, held, longest, context)}
    with context.stage("baselines", len(held.users), "users"):
        users, most = context.backend.xp.asarray(held.nodes), len(dataset.items)
        tuned = tuned_baselines(
            graph, split or _likely_split(graph, held), min(first, most), repeats
        )
        for name, (top, settings[name]) in tuned.items():
            lists[name] = Lists(*map(to_host, top(users, min(longest, most))))
    figures = {name: _figures(held, each, lengths) for name, each in lists.items()}
    for name in filter(settings.get, settings):
        figures[name]["settings"] = settings[name]
    recalls = {name: held.by_user(each, first)["recall"] for name, each in lists.items()}
    hits = {name: held.is_listed(each, first) for name, each in lists.items()}
    of_users, of_items = to_host(graph.interactions.degrees), to_host(graph.interactions.T.degrees)
    return {
        "k": first if len(lengths) == 1 else list(lengths),
        "users": len(held.users),
        "unknown_users": int((held.nodes == len(dataset.users)).sum()),
        "unknown_items": len(np.unique(held.items[held.items >= most])),
        "held_out": len(held.keys),
        "already_known": held.known_rows,
        **figures,
        "lead": _lead(recalls),
        "by_history": _by_degree(of_users[held.nodes], recalls, "users"),
        "by_popularity": _by_degree(of_items[np.minimum(held.items, most)], hits, "held_out"),
    }
