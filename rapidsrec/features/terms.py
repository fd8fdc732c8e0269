"""Paths through categories and words: from the user's items, through a term, to the item."""

from typing import NamedTuple

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.steps import NEXT, damped, latest_views
from rapidsrec.features.common.term_rows import at_unit_length, by_rarity
from rapidsrec.ops.arrays import Advance
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.neighbours import row_dots
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings

Config = Settings
USES_CONTENT = True

# About the most items of a user or before an item, and terms of an item, that are followed.
FOLLOWED = 32


class Paths(NamedTuple):
    of_users: Csr  # from users to terms
    of_items: Csr


def memory(config: Config, graph: Graph, content: int) -> int:
    per_item = sum(terms.nnz for terms in graph.item_terms.values()) / graph.item_count
    followed = min(graph.interactions.nnz, FOLLOWED * graph.user_count)
    return int(8 * per_item * followed * (1 + 3 * graph.has_times))


def width(config: Config, graph: Graph, content: int) -> int:
    return len(graph.item_terms) * (1 + 5 * graph.has_times)


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> dict[str, Paths]:
    if not graph.item_terms:
        return {}
    paths = dict[str, Paths]()
    views = {"all": graph.interactions.thinned(FOLLOWED)}
    if graph.has_times:
        views |= latest_views(sequences := graph.sequences)
        before = damped(sequences.transitions(NEXT), sequences).T.thinned(FOLLOWED)
    for number, members in graph.item_terms.items():
        terms = by_rarity(members, FOLLOWED)
        profiles = {name: at_unit_length(view @ terms) for name, view in views.items()}
        found = {name: Paths(profile, terms) for name, profile in profiles.items()}
        if graph.has_times:  # the terms of the items that this one has followed
            follows = at_unit_length(before @ terms)
            found |= {f"{k}_followed": Paths(profiles[k], follows) for k in ("last", "recent")}
        paths |= {f"feature{number + 1}_{name}": each for name, each in found.items()}
    return paths


def columns(prepared: dict[str, Paths], graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    for name, paths in prepared.items():
        yield name, row_dots(paths.of_users, pairs.users, paths.of_items, pairs.items)
