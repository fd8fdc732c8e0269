"""Why a pair scores as it does: each family's part, and the edges that tie the user to the item."""

import json
from typing import Any

import numpy as np

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.entities import Entity
from rapidsrec.data.graph import Pairs
from rapidsrec.errors import InputError, shorten
from rapidsrec.features.common.steps import NEXT
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.scoring import HIGHEST_NEW_SCORE, score_rows
from rapidsrec.ops.arrays import distinct
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.neighbours import row_dots
from rapidsrec.ops.tables import unit_rows
from rapidsrec.runtime.context import Context

SHOWN = 5
SENTENCES = {
    "items_that_link_to_it": "of the user's items link to it",
    "items_that_it_links_to": "of the user's items are linked from it",
    "linked_users_who_have_it": "linked users have it",
    "items_had_with_it": "of the user's items share other users with it",
    "similar_users_who_have_it": "users who share items with this user have it",
    "items_with_similar_content": "of the user's items have similar content",
    "recent_items_that_lead_to_it": "of the user's latest items are often followed by it",
    "shared_categories": "categories are shared",
    "common_neighbours": "neighbours are common to both",
}
LATEST = 5


def _row(matrix: Csr, node: int) -> Array:
    return matrix.indices[int(matrix.indptr[node]) : int(matrix.indptr[node + 1])]


def _strongest(
    entity: Entity, nodes: Array, strengths: Array, unit: str | None = None
) -> dict[str, Any]:
    nodes, strengths = to_host(nodes), to_host(strengths).astype(float)
    order = np.argsort(-strengths, kind="stable")[: min(SHOWN, int((strengths > 0).sum()))]
    found = {"count": int((strengths > 0).sum()), "ids": entity.ids_as_given(nodes[order])}
    return found | ({unit: strengths[order].round(3).tolist()} if unit else {})


def _leading_items(dataset: Dataset, user: int, item: int) -> dict[str, Any]:
    """The user's latest items, by how often other users took this one soon after them."""
    sequences, xp = dataset.graph.sequences, dataset.graph.backend.xp
    users, items = sequences.events.users, sequences.events.items
    latest = distinct(items[(users == user) & (sequences.later < LATEST) & (items != item)])
    ends = xp.flatnonzero((items == item) & (users != user))[:, None]
    starts = xp.maximum(ends - xp.arange(1, len(NEXT) + 1), 0)
    before = items[starts[users[starts] == users[ends]]]
    return _strongest(dataset.items, latest, (latest[:, None] == before).sum(axis=1), "times")


def _shared_categories(items: Entity, own: Array, item: int) -> dict[str, Any]:
    """The rarest first, each with its column and the number of the user's items that have it."""
    found = []
    for number, members in items.terms.items():
        encoder, names = items.encoding.encoders[number], items.encoding.names
        theirs = to_host(members.indices[members.entries(own)[1]])
        for term in to_host(_row(members, item)) if encoder.kind in ("category", "list") else ():
            if count := int((theirs == term).sum()):
                column = names[encoder.columns[0]] if names else None
                size = int(members.T.degrees[int(term)])
                found.append((size, encoder.terms[term].as_py(), column, count))
    shown = sorted(found, key=lambda each: each[0])[:SHOWN]
    lists = {
        key: [each[at] for each in shown] for at, key in enumerate(("ids", "columns", "items"), 1)
    }
    return {"count": len(found)} | lists


def _evidence(dataset: Dataset, user: int, item: int) -> dict[str, Any]:
    graph, xp, users, items = dataset.graph, dataset.graph.backend.xp, dataset.users, dataset.items
    edges, item_users = graph.interactions, graph.interactions.T
    own, others, linked = _row(edges, user), _row(item_users, item), _row(graph.user_links, user)
    own, others = own[own != item], others[others != user]
    known = float(edges.holds(xp.full(1, user), xp.full(1, item))[0])  # that edge is no evidence
    this_item, this_user = xp.full(len(own), item, np.int32), xp.full(len(others), user, np.int32)

    def links(sources: Array, targets: Array) -> Array:
        held = (each.edges.holds(sources, targets) for each in graph.relations_of("item").values())
        return sum(held, xp.zeros(len(own)))

    shared_users = row_dots(item_users, own, item_users, this_item) - known
    shared_items = row_dots(edges, others, edges, this_user) - known
    have_it = edges.holds(linked, xp.full(len(linked), item))
    found = {
        "items_that_link_to_it": _strongest(items, own, links(own, this_item)),
        "items_that_it_links_to": _strongest(items, own, links(this_item, own)),
        "linked_users_who_have_it": _strongest(users, linked, have_it),
        "items_had_with_it": _strongest(items, own, shared_users, "shared_users"),
        "similar_users_who_have_it": _strongest(users, others, shared_items, "shared_items"),
    }
    if graph.content is not None and len(own):
        cosines = unit_rows(graph.content[own]) @ unit_rows(graph.content[item : item + 1])[0]
        found["items_with_similar_content"] = _strongest(items, own, cosines, "cosines")
    if graph.has_times:
        found["recent_items_that_lead_to_it"] = _leading_items(dataset, user, item)
    found["shared_categories"] = _shared_categories(items, own, item)
    if graph.is_one_type:  # the node's own categories count, and its links are its neighbours
        neighbours = graph.own_relation.undirected
        near = _row(neighbours, user)
        is_common = neighbours.holds(xp.full(len(near), item), near)
        found["common_neighbours"] = _strongest(items, near, is_common)
        found["shared_categories"] = _shared_categories(items, xp.full(1, user), item)
        if graph.kind == "undirected" and not dataset.relations:
            del found["items_that_link_to_it"], found["items_that_it_links_to"]
    return {name: entry for name, entry in found.items() if entry["count"]}


def _node(entity: Entity, kind: str, given: object) -> int:
    if (node := entity.vocabulary.node(given)) is None:
        cause = f"the model has no such id; one of its is {shorten(entity.ids[0].as_py())}"
        raise InputError(f"the {kind} {shorten(given)}", cause)
    return node


def explanation(
    fitted: FittedModel, user_id: object, item_id: object, context: Context
) -> dict[str, Any]:
    xp, dataset = context.backend.xp, fitted.dataset
    user, item = _node(dataset.users, "user", user_id), _node(dataset.items, "item", item_id)
    pair = Pairs(xp.full(1, user, np.int32), xp.full(1, item, np.int32))
    known = bool(dataset.graph.barred.holds(pair.users, pair.items)[0])
    ids = {
        "user": dataset.users.ids_as_given([user])[0],
        "item": dataset.items.ids_as_given([item])[0],
    }
    found = ids | {"known": known}
    if known:  # its own edge is in its columns, which no stacker was trained on
        found["score"] = float(dataset.graph.interactions.holds(pair.users, pair.items)[0])
    else:
        columns = fitted.every_column(pair, context)
        for prefix, stacker in (("", fitted.scorer), ("list_", fitted.ranker)):
            found[f"{prefix}score"] = min(
                float(stacker.predict(columns, context)[0]), float(HIGHEST_NEW_SCORE)
            )
            found[f"{prefix}contributions"] = stacker.contributions(columns)
    if not known and dataset.kind == "undirected":
        reverse = fitted.features.matrix(Pairs(pair.items, pair.users), context)
        found["score"] = float(score_rows(fitted, pair.users, pair.items, context)[0])
        parts = fitted.scorer.contributions(reverse).items()
        forward = fitted.scorer.contributions(columns)
        found["contributions"] = {name: (forward[name] + part) / 2 for name, part in parts}
    return found | {"evidence": _evidence(dataset, user, item)}


def explanation_text(found: dict[str, Any]) -> str:
    """Ids are quoted, so that none can pass for a terminal's control code."""

    def quoted(value: object) -> str:
        return json.dumps(value, ensure_ascii=not str(value).isprintable())

    lines = [f"user {quoted(found['user'])}, item {quoted(found['item'])}"]
    if found["known"] and found["score"]:
        lines.append("The user already has this item, so its score is 1.")
    elif found["known"]:
        lines.append("The pair is disliked, or is one node twice, so its score is 0.")
    else:
        parts, listed = found["contributions"], found["list_contributions"]
        lines += [f"{'':<22}{'score':>9}{'recommend':>11}"]
        lines += [f"{'':<22}{found['score']:>9.4f}{found['list_score']:>11.4f}", "log-odds from:"]
        sizes = listed | parts
        for name in sorted(sizes, key=lambda name: (name != "base", -abs(sizes[name]))):
            score, in_list = (
                f"{each[name]:+.2f}" if name in each else "" for each in (parts, listed)
            )
            lines.append(f"  {name:<20}{score:>9}{in_list:>11}".rstrip())
    lines.append("evidence:" if found["evidence"] else "No short path joins the user to the item.")
    for name, entry in found["evidence"].items():
        more = ", ..." * (entry["count"] > len(entry["ids"]))
        lines.append(
            f"  {entry['count']} {SENTENCES[name]}: {', '.join(map(quoted, entry['ids']))}{more}"
        )
    return "\n".join(lines)
