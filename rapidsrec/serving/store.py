"""The saved model: `model.json`, and the bundle that it names. docs/models.md gives the format."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

import rapidsrec
from rapidsrec.backend import Backend
from rapidsrec.bundle import Bundle, DamagedError, as_json, nested, read_bundle, under, write_bundle
from rapidsrec.data.dataset import Dataset
from rapidsrec.data.graph import Graph
from rapidsrec.data.ids import Vocabulary
from rapidsrec.errors import InputError
from rapidsrec.features import family
from rapidsrec.files import file_digest, owning, replacing
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.tables import padded_width
from rapidsrec.recipes import Recipe
from rapidsrec.serving.fitted import Fitted
from rapidsrec.stack.stacker import Stacker

FORMAT = "rapidsrec model"
VERSION = 1
MANIFEST = "model.json"
_ARRAYS = "arrays-{}.npz"
_MATRICES = ("reads", "coauthors", "citations")


def _checksum(manifest: dict[str, Any]) -> str:
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    return xxhash.xxh3_128_hexdigest(json.dumps(rest).encode())


def _arrays(fitted: Fitted) -> Bundle:
    data, graph = fitted.data, fitted.data.graph
    parts = {
        name: {"rows": getattr(graph, name).rows, "columns": getattr(graph, name).indices}
        for name in _MATRICES
    }
    parts |= {
        f"learnt/{k}/{n}": m for k, models in fitted.learnt.items() for n, m in enumerate(models)
    }
    parts |= {"details": graph.details, "topics": fitted.topics or {}}
    arrays = nested(**parts, scorer=fitted.scorer.parts, ranker=fitted.ranker.parts)
    arrays |= {
        f"{side}.json": as_json(getattr(data, side).ids.to_pylist()) for side in ("users", "items")
    }
    return arrays if graph.content is None else arrays | {"content": graph.content}


def check_destination(folder: Path) -> None:
    if (folder / MANIFEST).exists() and FORMAT.encode() not in (folder / MANIFEST).read_bytes():
        raise InputError(
            folder / MANIFEST, "this is not a rapidsrec model's, and would be replaced"
        )


def write_model(fitted: Fitted, folder: Path) -> None:
    """Into a folder that we own. The manifest goes last, which makes the change atomic."""
    check_destination(folder)
    with replacing(staged := folder / _ARRAYS.format("new")) as (draft,):
        write_bundle(draft, _arrays(fitted))
        digest = file_digest(draft)
    arrays = staged.replace(folder / _ARRAYS.format(digest))
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": rapidsrec.__version__,
        "arrays": digest,
        "id_types": {side: str(getattr(fitted.data, side).ids.type) for side in ("users", "items")},
        "scale": fitted.data.graph.scale,
        "uses_topics": fitted.topics is not None,
        "recipe_name": fitted.recipe.name,
        "recipe": fitted.recipe.tables(),
        "metrics": fitted.metrics,
    }
    with replacing(folder / MANIFEST) as (draft,):
        draft.write_text(json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=2) + "\n")
    for stale in set(folder.glob(_ARRAYS.format("[0-9a-f]" * len(digest)))) - {arrays}:
        stale.unlink()


def save_model(fitted: Fitted, folder: Path) -> None:
    with owning(folder):
        write_model(fitted, folder)


def _read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "no such folder"
        raise InputError(folder, f"this is not a saved model: {cause}")
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(
            folder, f"this is not a saved model: {MANIFEST} is another program's, or damaged"
        )
    if manifest["version"] > VERSION:
        cause = (
            f"its format is version {manifest['version']}, and this release reads up to {VERSION}"
        )
        raise InputError(folder, f"the model is too new: {cause}. Upgrade rapidsrec")
    if manifest["checksum"] != _checksum(manifest):
        raise DamagedError(f"{MANIFEST} does not match its checksum")
    return manifest


def _matrix(ends: Bundle, shape: tuple[int, int]) -> Csr:
    """The kernels trust their indices, so these are checked."""
    for nodes, size in zip((ends["rows"], ends["columns"]), shape, strict=True):
        if not ((nodes >= 0) & (nodes < size)).all():
            raise DamagedError("an edge names a node that does not exist")
    return Csr.from_edges(ends["rows"], ends["columns"], shape)


def _check_tables(arrays: Bundle, graph: Graph) -> None:
    """The kernels trust their shapes too."""
    shape: tuple[int, ...]
    for name, table in arrays.items():
        if name.endswith("/vectors"):
            shape = (len(table), graph.node_count, padded_width(table.shape[-1]))
        elif name.endswith("/weights"):
            shape = (len(arrays[name.replace("/weights", "/active")]) + 1,) * 2
        elif name == "content":
            shape = (graph.item_count, table.shape[-1])
        else:
            continue
        if (table.shape, table.dtype) != (shape, np.float32):
            raise DamagedError(f"{name} does not fit the graph")


def _assemble(manifest: dict[str, Any], arrays: Bundle) -> Fitted:
    users, items = (
        Vocabulary(pa.array(json.loads(arrays[f"{side}.json"]), pa.type_for_alias(kind)))
        for side, kind in manifest["id_types"].items()
    )
    height, width = len(users) + 1, len(items) + 1
    shapes = (height, width), (height, height), (width, width)
    reads, coauthors, citations = (
        _matrix(under(k, arrays), s) for k, s in zip(_MATRICES, shapes, strict=True)
    )
    graph = Graph(
        reads,
        coauthors,
        citations,
        arrays.get("content"),
        under("details", arrays),
        manifest["scale"],
    )
    recipe = Recipe.from_tables(manifest["recipe_name"], manifest["recipe"])
    learnt = {
        name: [
            under(f"learnt/{name}/{n}", arrays) for n in range(len(family(name).lessons(config)))
        ]
        for name, config in recipe.features.items()
    }
    _check_tables(arrays, graph)
    topics = under("topics", arrays) if manifest["uses_topics"] else None
    scorer, ranker = (Stacker(under(name, arrays)) for name in ("scorer", "ranker"))
    return Fitted(
        recipe, Dataset(users, items, graph), topics, learnt, scorer, ranker, manifest["metrics"]
    )


def read_model(folder: Path, backend: Backend) -> Fitted:
    try:
        manifest = _read_manifest(folder)
        path = folder / _ARRAYS.format(manifest["arrays"])
        if not path.is_file() or file_digest(path) != manifest["arrays"]:
            raise DamagedError(f"{path.name} is missing, or does not match its checksum")
        return _assemble(manifest, read_bundle(path, backend))
    except (DamagedError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            folder, f"the model is damaged ({error}); restore it, or fit again"
        ) from None
