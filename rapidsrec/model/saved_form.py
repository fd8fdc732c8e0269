"""A model as plain values and arrays, for a folder or a pickle. docs/format.md describes them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from rapidsrec._version import __version__
from rapidsrec.data.dataset import Dataset
from rapidsrec.data.encoders import Encoder, Encoding
from rapidsrec.data.entities import Entity
from rapidsrec.data.events import Events
from rapidsrec.data.graph import Graph, Relation
from rapidsrec.data.ids import TEXT, Vocabulary
from rapidsrec.engines import Engine
from rapidsrec.errors import InputError
from rapidsrec.features.common.family import family
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.migrations import Manifest, migrated
from rapidsrec.model.probes import make_probes, what_changed
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.tables import padded_width
from rapidsrec.ranking.stacker import Stacker
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.runtime.bundle import Bundle, DamagedError, as_json, nested, under
from rapidsrec.training.content import with_content

FORMAT = "rapidsrec model"
VERSION = 3


def to_saved_form(fitted: FittedModel, engine: Engine) -> tuple[Manifest, Bundle]:
    dataset, graph = fitted.dataset, fitted.dataset.graph
    entities = {"users": dataset.users, "items": dataset.items}
    parts = {
        f"relations/{number}": {"rows": relation.edges.rows, "columns": relation.edges.indices}
        for number, relation in enumerate(dataset.relations.values())
    }
    for name, models in fitted.trained.items():
        parts |= {f"first_stage/{name}/{number}": model for number, model in enumerate(models)}
    for number, each in enumerate((encoding := dataset.items.encoding).encoders):
        if each.kind != "vector":
            terms = as_json(each.terms.to_pylist())
            parts[f"encoders/{number}"] = {"table": each.table, "terms.json": terms}
    arrays = nested(
        **parts,
        events=dataset.events.columns(),
        topics=fitted.topics or {},
        scorer=fitted.scorer.parts,
        ranker=fitted.ranker.parts,
        probes=make_probes(fitted, engine),
    )
    arrays |= {f"{name}.json": as_json(each.ids.to_pylist()) for name, each in entities.items()}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "id_types": {name: str(each.ids.type) for name, each in entities.items()},
        "mixed_ids": [name for name, each in entities.items() if each.vocabulary.is_mixed],
        "feature_names": encoding.names,
        "encoders": [
            {"kind": each.kind, "columns": each.columns, "width": each.width}
            for each in encoding.encoders
        ],
        "relations": [
            {"name": name, "entity": relation.entity, "directed": relation.directed}
            for name, relation in dataset.relations.items()
        ],
        "scale": graph.scale,
        "uses_topics": fitted.topics is not None,
        "recipe_name": fitted.recipe.name,
        "recipe": fitted.recipe.tables(),
        "metrics": fitted.metrics,
    }
    return manifest, arrays if graph.content is None else arrays | {"content": graph.content}


def _check_nodes(nodes: Array, entity: Entity) -> Array:
    """The kernels trust their indices."""
    if not ((nodes >= 0) & (nodes <= len(entity))).all():
        raise DamagedError("it names a node that does not exist")
    return nodes


def _check_tables(arrays: Bundle, graph: Graph) -> None:
    """The kernels trust their shapes too."""
    shape: tuple[int, ...]
    for name, table in arrays.items():
        if name.endswith("/vectors"):
            shape = (len(table), graph.node_count, padded_width(table.shape[-1]))
        elif name.startswith("first_stage/") and name.endswith("/weights"):
            shape = (len(arrays[name.replace("/weights", "/active")]) + 1,) * 2
        elif name == "content":
            shape = (graph.item_count, table.shape[-1])
        else:
            continue
        if (table.shape, table.dtype) != (shape, np.float32):
            raise DamagedError(f"{name} does not fit the graph")


def _encoding(manifest: Manifest, arrays: Bundle) -> Encoding:
    encoders = []
    for number, about in enumerate(manifest["encoders"]):
        encoder = Encoder(about["kind"], tuple(about["columns"]), about["width"])
        if own := under(f"encoders/{number}", arrays):
            terms = pa.array(json.loads(own["terms.json"]), TEXT)
            encoder = replace(encoder, table=to_host(own["table"]), terms=terms)
        encoders.append(encoder)
    return Encoding(encoders, manifest["feature_names"])


def _dataset(manifest: Manifest, arrays: Bundle) -> Dataset:
    entities, relations = {}, {}
    for name, kind in manifest["id_types"].items():
        ids = pa.array(json.loads(arrays[f"{name}.json"]), pa.type_for_alias(kind))
        entities[name] = Entity(Vocabulary(ids, name in manifest.get("mixed_ids", ())))
        for nodes in (arrays[key] for key in (f"events/{name}", f"probes/{name}") if key in arrays):
            _check_nodes(nodes, entities[name])
    for number, about in enumerate(manifest["relations"]):
        entity, ends = entities[f"{about['entity']}s"], under(f"relations/{number}", arrays)
        sources, targets = (_check_nodes(ends[end], entity) for end in ("rows", "columns"))
        relations[about["name"]] = Relation.from_ends(
            about["entity"], sources, targets, len(entity) + 1, about["directed"]
        )
    events = Events(**under("events", arrays))
    items = replace(entities["items"], encoding=_encoding(manifest, arrays))
    dataset = Dataset(entities["users"], items, events, relations, manifest["scale"])
    return with_content(dataset, arrays.get("content"))


def from_saved_form(
    manifest: Manifest, arrays: Bundle, engine: Engine, source: Path | str
) -> FittedModel:
    """From any format. `source` is what errors call the model."""
    manifest, arrays = migrated(manifest, arrays)
    dataset = _dataset(manifest, arrays)
    _check_tables(arrays, dataset.graph)
    recipe = Recipe.from_tables(manifest["recipe_name"], manifest["recipe"])
    trained = {
        name: [under(f"first_stage/{name}/{n}", arrays) for n in range(len(family(name).models(c)))]
        for name, c in recipe.features.items()
    }
    topics = under("topics", arrays) if manifest["uses_topics"] else None
    scorer, ranker = (Stacker(under(name, arrays)) for name in ("scorer", "ranker"))
    fitted = FittedModel(recipe, dataset, topics, trained, scorer, ranker, manifest["metrics"])
    if (probes := under("probes", arrays)) and (cause := what_changed(fitted, probes, engine)):
        mend = (
            f"Use rapidsrec {manifest['written_by']} and the libraries that saved it, or fit again"
        )
        raise InputError(source, f"the model would give other scores here: {cause}. {mend}")
    return fitted


def check_version(manifest: Manifest, source: Path | str) -> None:
    if manifest["version"] > VERSION:
        cause = (
            f"its format is version {manifest['version']}, and this release reads up to {VERSION}"
        )
        raise InputError(source, f"the model is too new: {cause}. Upgrade rapidsrec")
