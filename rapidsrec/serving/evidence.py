"""Why a pair scores as it does: each family's part, and the edges that tie the user to the item."""

import json
from typing import Any

import numpy as np

from rapidsrec.backend import Array, to_host
from rapidsrec.data.graph import Pairs
from rapidsrec.data.ids import Vocabulary
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.neighbours import count_common
from rapidsrec.ops.tables import unit_rows
from rapidsrec.progress import Stages
from rapidsrec.serving.fitted import Fitted
from rapidsrec.stack.scoring import HIGHEST_NEW_SCORE

SHOWN = 5
SENTENCES = {
    "items_that_link_to_it": "of the user's items link to it (cite it)",
    "items_that_it_links_to": "of the user's items are linked from it (cited by it)",
    "linked_users_who_have_it": "linked users (coauthors) have it",
    "items_had_with_it": "of the user's items share other users with it",
    "similar_users_who_have_it": "users who share items with this user have it",
    "items_with_similar_content": "of the user's items lean the same way in content",
}


def _row(matrix: Csr, node: int) -> Array:
    return matrix.indices[int(matrix.indptr[node]) : int(matrix.indptr[node + 1])]


def _strongest(
    ids: Vocabulary, nodes: Array, strengths: Array, unit: str | None = None
) -> dict[str, Any]:
    nodes, strengths = to_host(nodes), to_host(strengths).astype(float)
    order = np.argsort(-strengths, kind="stable")[: min(SHOWN, int((strengths > 0).sum()))]
    found = {"count": int((strengths > 0).sum()), "ids": ids.ids.take(nodes[order]).to_pylist()}
    return found | ({unit: strengths[order].round(3).tolist()} if unit else {})


def _evidence(fitted: Fitted, user: int, item: int) -> dict[str, Any]:
    data, graph, xp = fitted.data, fitted.data.graph, fitted.data.graph.backend.xp
    reads, readers = graph.reads, graph.reads.T
    own, others, linked = _row(reads, user), _row(readers, item), _row(graph.coauthors, user)
    own, others = own[own != item], others[others != user]
    known = float(reads.holds(xp.full(1, user), xp.full(1, item))[0])  # that edge is no evidence
    this_item, this_user = xp.full(len(own), item, np.int32), xp.full(len(others), user, np.int32)
    found = {
        "items_that_link_to_it": _strongest(data.items, own, graph.citations.holds(own, this_item)),
        "items_that_it_links_to": _strongest(
            data.items, own, graph.citations.holds(this_item, own)
        ),
        "linked_users_who_have_it": _strongest(
            data.users, linked, reads.holds(linked, xp.full(len(linked), item))
        ),
        "items_had_with_it": _strongest(
            data.items, own, count_common(readers, own, readers, this_item) - known, "shared_users"
        ),
        "similar_users_who_have_it": _strongest(
            data.users,
            others,
            count_common(reads, others, reads, this_user) - known,
            "shared_items",
        ),
    }
    if graph.content is not None and len(own):
        cosines = unit_rows(graph.content[own]) @ unit_rows(graph.content[item : item + 1])[0]
        found["items_with_similar_content"] = _strongest(data.items, own, cosines, "cosines")
    return {name: entry for name, entry in found.items() if entry["count"]}


def explanation(fitted: Fitted, user: int, item: int, stages: Stages) -> dict[str, Any]:
    xp, data = stages.backend.xp, fitted.data
    pair = Pairs(xp.full(1, user, np.int32), xp.full(1, item, np.int32))
    columns, known = (
        fitted.features.matrix(pair, stages),
        bool(data.graph.reads.holds(pair.users, pair.items)[0]),
    )
    found = {
        "user": data.users.ids[user].as_py(),
        "item": data.items.ids[item].as_py(),
        "known": known,
    }
    if known:  # its own edge is in its columns, which no stacker was trained on
        found["score"] = 1.0
    else:
        for prefix, stacker in (("", fitted.scorer), ("list_", fitted.ranker)):
            found[f"{prefix}score"] = min(
                float(stacker.predict(columns, stages)[0]), float(HIGHEST_NEW_SCORE)
            )
            found[f"{prefix}contributions"] = stacker.contributions(columns)
    return found | {"evidence": _evidence(fitted, user, item)}


def as_text(found: dict[str, Any]) -> str:
    """Ids are quoted, so that none can pass for a terminal's control code."""

    def quoted(value: object) -> str:
        return json.dumps(value, ensure_ascii=not str(value).isprintable())

    lines = [f"user {quoted(found['user'])}, item {quoted(found['item'])}"]
    if found["known"]:
        lines.append("The user already has this item, so its score is 1.")
    else:
        parts, listed = found["contributions"], found["list_contributions"]
        lines += [f"{'':<22}{'score':>9}{'recommend':>11}"]
        lines += [f"{'':<22}{found['score']:>9.4f}{found['list_score']:>11.4f}", "log-odds from:"]
        for name in sorted(parts, key=lambda name: (name != "base", -abs(parts[name]))):
            lines.append(f"  {name:<20}{parts[name]:>+9.2f}{listed[name]:>+11.2f}")
    lines.append("evidence:" if found["evidence"] else "No short path joins the user to the item.")
    for name, entry in found["evidence"].items():
        more = ", ..." * (entry["count"] > len(entry["ids"]))
        lines.append(
            f"  {entry['count']} {SENTENCES[name]}: {', '.join(map(quoted, entry['ids']))}{more}"
        )
    return "\n".join(lines)
