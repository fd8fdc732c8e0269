"""A model as plain values and arrays, for a folder or a pickle. docs/format.md describes them."""

import json
from collections.abc import Sized
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec._version import __version__
from rapidsrec.data.dataset import Dataset
from rapidsrec.data.encoders import Encoder, Encoding
from rapidsrec.data.entities import Entity, EntityName, as_matrix
from rapidsrec.data.events import Events
from rapidsrec.data.facets import Facet, FacetKind
from rapidsrec.data.feedback import Feedback
from rapidsrec.data.graph import Graph, Relation
from rapidsrec.data.ids import TEXT, Vocabulary
from rapidsrec.data.sequences import recency_weights
from rapidsrec.engines import Engine
from rapidsrec.errors import InputError
from rapidsrec.features.common.family import family
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.folder import FORMAT, VERSION, Saved, naming_damage
from rapidsrec.model.migrations import Manifest, migrated
from rapidsrec.model.probes import make_probes, what_changed
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.tables import padded_width
from rapidsrec.ranking.stacker import Stacker
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.retrieval.histories import LONGEST_HISTORY
from rapidsrec.retrieval.neighbours import Neighbours
from rapidsrec.runtime.bundle import Bundle, DamagedError, as_json, nested, on_device, under
from rapidsrec.runtime.cache import code_digest
from rapidsrec.runtime.context import Context, silent_context
from rapidsrec.training.content import with_content

# When a model's probe pairs have their columns worked out again.
type ProbeCheck = Literal["now", "when needed", "if the code differs"]

_OPTIONAL_STACKERS = ("repeater", "new_item_ranker", "pruner")
_ENCODER_KEYS = ("kind", "columns", "width", "text_model")


def saved_ids(entity: Entity) -> bytes:
    return as_json(entity.ids.to_pylist())


def _saved_entity(entity: Entity, topics: Bundle | None) -> tuple[Manifest, Bundle]:
    encoders, content = entity.encoding.encoders, as_matrix(entity.attributes)
    parts = {f"terms/{n}": _ends(members) for n, members in entity.terms.items()}
    for number, each in enumerate(encoders):
        if each.kind != "vector":
            terms = as_json(each.terms.to_pylist())
            parts[f"encoders/{number}"] = {"table": each.table, "terms.json": terms}
    parts |= {f"facets/{n}": _saved_facet(each) for n, each in enumerate(entity.facets.values())}
    arrays = nested(**parts, topics=topics or {}) | {"ids.json": saved_ids(entity)}
    about = {
        "id_type": str(entity.ids.type),
        "has_mixed_ids": entity.vocabulary.is_mixed,
        "feature_names": entity.encoding.names,
        "encoders": [{key: getattr(each, key) for key in _ENCODER_KEYS} for each in encoders],
        "uses_topics": topics is not None,
        "facets": {name: each.kind for name, each in entity.facets.items()},
    }
    return about, arrays if content is None else arrays | {"content": content}


def _saved_facet(facet: Facet) -> Bundle:
    coded = pc.dictionary_encode(facet.values)
    values = as_json(coded.dictionary.to_pylist())
    return {"rows": facet.rows, "codes": coded.indices.to_numpy(), "values.json": values}


def _facet(kind: FacetKind, arrays: Bundle, ids: pa.Array) -> Facet:
    element = TEXT if kind in ("category", "list") else pa.float64()
    values = pa.array(json.loads(arrays["values.json"]), element).take(to_host(arrays["codes"]))
    return Facet(kind, to_host(_check_nodes(arrays["rows"], ids)), values)


def _ends(matrix: Csr) -> Bundle:
    return {"rows": matrix.rows, "columns": matrix.indices}


def quick_form(fitted: FittedModel, context: Context) -> Bundle:
    """What `serving.instant` needs besides the ids."""
    neighbours, seen = fitted.neighbours(context), fitted.dataset.graph.barred
    histories, half_life = fitted.views["mixed"], neighbours.mix.half_life
    quick = {"factors": neighbours.jitter, "seen_indptr": seen.indptr, "seen": seen.indices}
    quick |= {"indptr": histories.indptr, "items": histories.indices, "weights": histories.data}
    quick["recency"] = np.ones(LONGEST_HISTORY)
    if half_life is not None:
        quick["recency"] = recency_weights(np.arange(LONGEST_HISTORY), half_life)
    return nested(neighbours=neighbours.as_bundle(), quick=quick)


def to_saved_form(fitted: FittedModel, engine: Engine) -> Saved:
    dataset, entities = fitted.dataset, {}
    parts = {f"relations/{n}": _ends(r.edges) for n, r in enumerate(dataset.relations.values())}
    for side, entity in dataset.entities.items():
        entities[side], parts[side] = _saved_entity(entity, fitted.topics.get(side))
    for name, models in fitted.trained.items():
        parts |= {f"first_stage/{name}/{number}": model for number, model in enumerate(models)}
    arrays = nested(
        **parts,
        events=dataset.events.columns(),
        scorer=fitted.scorer.parts,
        ranker=fitted.ranker.parts,
        **{name: each.parts for name in _OPTIONAL_STACKERS if (each := getattr(fitted, name))},
        probes=make_probes(fitted, engine),
    )
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "code": code_digest(),
        "kind": dataset.kind,
        "entities": entities,
        "feedback": vars(dataset.feedback),
        "relations": [
            {"name": name, "entity": relation.entity, "directed": relation.directed}
            for name, relation in dataset.relations.items()
        ],
        "is_large": dataset.graph.is_large,
        "recipe_name": fitted.recipe.name,
        "recipe": fitted.recipe.tables(),
        "metrics": fitted.metrics,
    }
    return Saved(manifest, arrays | quick_form(fitted, silent_context(engine)))


def _check_nodes(nodes: Array, entity: Sized) -> Array:
    """The kernels trust their indices."""
    if nodes.size and not 0 <= nodes.min() <= nodes.max() <= len(entity):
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
        elif name in ("user/content", "item/content"):
            shape = (graph.interactions.shape[name == "item/content"], table.shape[-1])
        else:
            continue
        if (table.shape, table.dtype) != (shape, np.float32):
            raise DamagedError(f"{name} does not fit the graph")


def _entity(about: Manifest, arrays: Bundle) -> Entity:
    ids = pa.array(json.loads(arrays["ids.json"]), pa.type_for_alias(about["id_type"]))
    encoders, members = [], {}
    for number, each in enumerate(about["encoders"]):
        encoder = Encoder(**each | {"columns": tuple(each["columns"])})
        if own := under(f"encoders/{number}", arrays):
            terms = pa.array(json.loads(own["terms.json"]), TEXT)
            encoder = replace(encoder, table=to_host(own["table"]), terms=terms)
        if ends := under(f"terms/{number}", arrays):
            rows = _check_nodes(ends["rows"], ids)
            columns = _check_nodes(ends["columns"], encoder.terms[1:])
            members[number] = Csr.from_edges(rows, columns, (len(ids) + 1, len(encoder.terms)))
        encoders.append(encoder)
    kinds = about["facets"]
    facets = {k: _facet(kinds[k], under(f"facets/{n}", arrays), ids) for n, k in enumerate(kinds)}
    encoding = Encoding(encoders, about["feature_names"], kinds)
    entity = Entity(Vocabulary(ids, about["has_mixed_ids"]), {}, encoding, members, facets)
    return with_content(entity, arrays.get("content"))


def _dataset(manifest: Manifest, arrays: Bundle) -> Dataset:
    entities, relations = dict[EntityName, Entity](), {}
    for name, about in manifest["entities"].items():
        entities[name] = _entity(about, under(name, arrays))
        for key in {f"events/{name}s", f"probes/{name}s"} & arrays.keys():
            _check_nodes(arrays[key], entities[name])
    for number, about in enumerate(manifest["relations"]):
        entity, ends = entities[about["entity"]], under(f"relations/{number}", arrays)
        sources, targets = (_check_nodes(ends[end], entity) for end in ("rows", "columns"))
        relations[about["name"]] = Relation.from_ends(
            about["entity"], sources, targets, len(entity) + 1, about["directed"]
        )
    events, feedback = Events(**under("events", arrays)), manifest["feedback"]
    return Dataset(
        entities["user"],
        entities["item"],
        events,
        relations,
        manifest["is_large"],
        kind=manifest["kind"],
        feedback=Feedback(feedback["lowest_like"], tuple(feedback["types"])),
    )


def _neighbours(arrays: Bundle, dataset: Dataset) -> Neighbours:
    indptr, items = arrays["indptr"], arrays["items"]
    sizes = {len(arrays[key]) for key in {"items", "weights", "coefficients"} & arrays.keys()}
    is_whole = indptr[0] == 0 and sizes == {int(indptr[-1])}
    if not (
        is_whole and len(indptr) <= len(dataset.items) + 2 and (indptr[1:] >= indptr[:-1]).all()
    ):
        raise DamagedError("the neighbours do not fit the graph")
    _check_nodes(items, dataset.items)
    return Neighbours.from_bundle(arrays)


def _fitted(manifest: Manifest, arrays: Bundle) -> FittedModel:
    dataset = _dataset(manifest, arrays)
    _check_tables(arrays, dataset.graph)
    recipe = Recipe.from_tables(manifest["recipe_name"], manifest["recipe"])
    trained = {
        name: [under(f"first_stage/{name}/{n}", arrays) for n in range(len(family(name).models(c)))]
        for name, c in recipe.features.items()
    }
    entities = manifest["entities"].items()
    topics = {k: under(f"{k}/topics", arrays) for k, about in entities if about["uses_topics"]}
    scorer, ranker = (Stacker(under(name, arrays)) for name in ("scorer", "ranker"))
    others: dict[str, Any] = {
        name: Stacker(parts) for name in _OPTIONAL_STACKERS if (parts := under(name, arrays))
    }
    learnt = topics, trained, scorer, ranker
    fitted = FittedModel(recipe, dataset, *learnt, manifest["metrics"], **others)
    if saved := under("neighbours", arrays):
        fitted = replace(fitted, saved_neighbours=_neighbours(saved, dataset))
    return fitted


def from_saved_form(
    saved: Saved, engine: Engine, source: Path | str, check: ProbeCheck = "now"
) -> FittedModel:
    """From any format, with the arrays on the host. `source` is what errors call the model."""
    with naming_damage(source):
        manifest, arrays = migrated(saved.manifest, on_device(dict(saved.arrays), engine.backend))
        fitted, probes = _fitted(manifest, arrays), under("probes", arrays)

    @cache
    def check_probes() -> None:
        is_same_code = check == "if the code differs" and manifest.get("code") == code_digest()
        with naming_damage(source):
            cause = probes and what_changed(fitted, probes, engine, is_same_code)
        if cause:
            mend = f"Use rapidsrec {manifest['written_by']} and the libraries that saved it"
            cause = f"the model would give other scores here: {cause}"
            raise InputError(source, f"{cause}. {mend}, or fit again")

    if check == "when needed":
        return replace(fitted, check_probes=check_probes)
    check_probes()
    return fitted
