"""An estimate of a job's memory, made before it starts, and the sizes that follow free memory."""

from rapidsrec.data.graph import Graph
from rapidsrec.features.common.family import family
from rapidsrec.ops.backend import Backend
from rapidsrec.ops.memory import block_bytes, free_bytes, require
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.training.folds import fold_count

# Bytes, as rough counts of the arrays involved.
PER_EDGE = 80  # of each fold's graph, with what is derived from it
PER_NODE = 100
PER_PARTITION_ROW = 96
PER_FAMILY_ROW = 80  # a family has about twenty columns
COPIES_OF_EXAMPLES = 3
COPIES_IN_TRAINING = 4  # of the largest model, for its gradient, its optimiser or its walks
COMPILED_CODE = 200 << 20

PARTITION_BYTES = 3 << 30


def partition_rows(backend: Backend) -> int:
    """A power of two, so that a rerun is likely to find the same partitions in the cache."""
    return 1 << (block_bytes(backend, PARTITION_BYTES) // PER_PARTITION_ROW).bit_length() - 1


def estimate(graph: Graph, recipe: Recipe, candidates: int) -> dict[str, int]:
    """Bytes beyond the graph itself, by what to change to lower them."""
    cut, by_row = recipe.validation, not recipe.is_pairwise
    folds = 1 if by_row else fold_count(graph, cut)
    given = 0 if graph.content is None else graph.content.shape[1]
    content = min(given, recipe.content.topics or given)
    row_bytes, edges = PER_FAMILY_ROW * len(recipe.features), graph.interactions.nnz
    examples = (
        folds
        * min(edges * cut.share, cut.most_positives)
        * (1 + cut.negatives)
        * row_bytes
        * COPIES_OF_EXAMPLES
    )
    needs = {
        "the code": COMPILED_CODE * (not graph.backend.on_gpu),
        "the graph and its folds: use fewer edges, or lower validation.positives": (folds + 1)
        * (PER_EDGE * graph.entry_count // 2 + PER_NODE * graph.node_count),
        "the stacker's rows: lower validation.share": int(examples),
        "the content: lower content.topics": 4 * graph.item_count * content,
    }
    for name, config in recipe.features.items():
        size, models = family(name).memory(config, graph, content), family(name).models(config)
        if models:
            size = size * (folds + (not by_row)) + COPIES_IN_TRAINING * size // len(models)
        needs[f"features.{name}: make it smaller or remove it, as in --recipe fast"] = size
    if by_row:
        remedy = "all candidates' features: use --recipe default or fast, which stream them"
        needs[remedy] = candidates * row_bytes
    return needs


def check_memory(graph: Graph, recipe: Recipe, candidates: int = 0) -> None:
    place = "GPU" if graph.backend.on_gpu else "host"
    require(estimate(graph, recipe, candidates), free_bytes(graph.backend), place)
