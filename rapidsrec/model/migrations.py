"""Earlier saved formats, each rewritten in memory as the next one. Never change a finished step."""

import json
import re
from collections.abc import Mapping
from typing import Any

from rapidsrec.ops.backend import backend_of
from rapidsrec.runtime.bundle import Bundle, as_json

Manifest = dict[str, Any]

# By family: a pattern for the start of a column's name in format 1, and what replaces it.
_DEGREES = {
    "coauthors$": "user_links:degree",
    "references$": "item_links:out_degree",
    "citers$": "item_links:in_degree",
    "coauthor_readers$": "user_links:support",
    "references_read$": "item_links:out_support",
    "citers_read$": "item_links:in_support",
}
_RENAMED_IN_2 = {
    "degrees": _DEGREES
    | {
        "user_items$": "user_degree",
        "item_readers$": "item_degree",
        "user_items_readers$": "user_items_mean_degree",
        "user_items_links$": "user_items_mean_links",
        "readers_items$": "item_users_mean_degree",
        "links_readers$": "linked_items_mean_degree",
        "links_links$": "linked_items_mean_links",
    },
    "explicit": _DEGREES
    | {
        "coauthor_reader_ratio$": "user_links:support_share",
        "any_coauthor_reader$": "user_links:any_support",
        "references_jaccard$": "item_links:out_jaccard",
        "citers_jaccard$": "item_links:in_jaccard",
        "app_count$": "item_support",
        "apap_count$": "three_hop_paths",
        "apap_ratio$": "three_hop_share",
    },
    "negative": {
        "no_citation$": "no_item_support",
        "coauthors_passed$": "linked_user_unsupported",
        "citations_missed$": "linked_item_unsupported",
    },
    "overlap": {
        "readers_": "similar_users_",
        "near_readers_": "user_links:similar_users_",
        "citers_": "item_links:sources_",
        "references_": "item_links:targets_",
        "coread_": "similar_items_",
        "cocited_": "item_links:similar_items_",
        "alike_": "similar_neighbourhoods_",
    },
    "propagation": {
        "coauthors(?=$|_damped)": "user_links:items",
        "coauthors_": "user_links:item_links:",
        "own_": "item_links:",
    },
    "profiles": {"readers_": "item_users_"},
    "contexts": {"readers_": "item_users_"},
}
_MOVED_IN_2 = {
    "reads/rows": "events/users",
    "reads/columns": "events/items",
    "details/weight": "events/weights",
    "details/time": "events/times",
    "coauthors/": "relations/0/",
    "citations/": "relations/1/",
    "learnt/": "first_stage/",
}


def _replaced(name: str, patterns: Mapping[str, str]) -> str:
    for pattern, new in patterns.items():
        if found := re.match(pattern, name):
            return new + name[found.end() :]
    return name


def column_in_format_2(column: str) -> str:
    family, _, name = column.partition(".")
    return f"{family}.{_replaced(name, _RENAMED_IN_2.get(family, {}))}"


def _from_1(manifest: Manifest, arrays: Bundle) -> tuple[Manifest, Bundle]:
    """Format 1 always had two relations, even if empty, one event per edge, and no probes."""
    arrays = {_replaced(name, _MOVED_IN_2): value for name, value in arrays.items()}
    if "events/times" in arrays:
        order = backend_of(times := arrays["events/times"]).xp.argsort(times, kind="stable")
        arrays |= {name: v[order] for name, v in arrays.items() if name.startswith("events/")}
    for name in ("scorer/about", "ranker/about"):
        about = json.loads(arrays[name])
        arrays[name] = as_json(about | {"columns": list(map(column_in_format_2, about["columns"]))})
    relations = [
        {"name": "user_links", "entity": "user", "directed": False},
        {"name": "item_links", "entity": "item", "directed": True},
    ]
    return manifest | {"version": 2, "relations": relations}, arrays


def _from_2(manifest: Manifest, arrays: Bundle) -> tuple[Manifest, Bundle]:
    """Format 2 used every feature column as it was, side by side."""
    names = manifest.get("feature_names")
    encoders = [{"kind": "vector", "columns": list(range(len(names or ()))), "width": 0}]
    return manifest | {"version": 3, "feature_names": names, "encoders": encoders}, arrays


def _from_3(manifest: Manifest, arrays: Bundle) -> tuple[Manifest, Bundle]:
    """Format 3 had users and items, features for items alone, and no ratings or event types."""
    moved = {r"users\.json$": "user/ids.json", r"items\.json$": "item/ids.json"}
    moved |= {"content$": "item/content", "topics/": "item/topics/", "encoders/": "item/encoders/"}
    features = {
        "user": {"feature_names": None, "encoders": [], "uses_topics": False},
        "item": {key: manifest[key] for key in ("feature_names", "encoders", "uses_topics")},
    }
    entities: Manifest = {
        name: about
        | {"id_type": manifest["id_types"][f"{name}s"], "facets": {}}
        | {"has_mixed_ids": f"{name}s" in manifest.get("mixed_ids", ())}
        for name, about in features.items()
    }
    added = {"kind": "bipartite", "feedback": {"lowest_like": None, "types": []}}
    arrays = {_replaced(name, moved): value for name, value in arrays.items()}
    return manifest | added | {"version": 4, "entities": entities}, arrays


def _from_4(manifest: Manifest, arrays: Bundle) -> tuple[Manifest, Bundle]:
    """Format 4 kept only the half-life of the neighbours' mix."""
    arrays = dict(arrays)
    if half_life := arrays.pop("neighbours/half_life.json", None):
        arrays["neighbours/mix.json"] = as_json({"weights": {}, "half_life": json.loads(half_life)})
    return manifest | {"version": 5}, arrays


def _from_5(manifest: Manifest, arrays: Bundle) -> tuple[Manifest, Bundle]:
    """Format 5 sampled paths past a fixed `scale`, of users times edges."""
    return manifest | {"version": 6, "is_large": manifest["scale"] > 10**11}, arrays


def migrated(manifest: Manifest, arrays: Bundle) -> tuple[Manifest, Bundle]:
    steps = {1: _from_1, 2: _from_2, 3: _from_3, 4: _from_4, 5: _from_5}
    while manifest["version"] in steps:
        manifest, arrays = steps[manifest["version"]](manifest, arrays)
    return manifest, arrays
