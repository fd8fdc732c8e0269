"""An estimate of a job's memory, made before it starts, and the sizes that follow free memory."""

from collections import Counter

from rapidsrec.data.graph import Graph
from rapidsrec.embeddings.topics import is_used
from rapidsrec.features.common.family import family
from rapidsrec.ops.backend import Backend
from rapidsrec.ops.memory import COMPILED_CODE, block_bytes, free_bytes, require_on
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.training.folds import fold_count, fold_size, negatives_per_edge
from rapidsrec.training.neighbours import ALIKE, NEIGHBOURS
from rapidsrec.training.ranker import VALIDATION_SHARE

# Bytes, as rough counts of the arrays involved.
PER_EDGE = 80  # of each fold's graph, with what is derived from it
PER_NODE = 100
PER_PARTITION_ROW = 96
PER_LIST_ROW = 100
COPIES_OF_ROWS = 4  # by fold, joined, and in the two layouts on the way to the trees
COPIES_IN_TRAINING = 4  # of the largest model, for its gradient, its optimiser or its walks
PER_NEIGHBOUR = 40  # of each kind, with their copies
LISTS_WITH_A_HIT = 0.6  # a share
PYTORCH = 250 << 20

PARTITION_BYTES = 3 << 30


def partition_rows(backend: Backend) -> int:
    """A power of two, so that a rerun is likely to find the same partitions in the cache."""
    return 1 << (block_bytes(backend, PARTITION_BYTES) // PER_PARTITION_ROW).bit_length() - 1


def _list_rows(graph: Graph, recipe: Recipe, folds: int, content: int) -> int:
    """How many rows the ranker learns from."""
    ranking, degrees = recipe.ranking, graph.interactions.degrees
    losing_an_edge = float((1 - (1 - recipe.validation.share) ** degrees).sum())
    length = min(ranking.candidates + ranking.similar * bool(content), graph.item_count)
    kept = VALIDATION_SHARE + (1 - VALIDATION_SHARE) * ranking.kept_negatives * LISTS_WITH_A_HIT
    return int(min(ranking.list_count(graph.user_count), folds * losing_an_edge) * length * kept)


def _list_width(graph: Graph, content: int) -> int:
    """About how many columns of their own the lists have."""
    of_users, of_items = (len(graph.relations_of(entity)) for entity in ("user", "item"))
    return (70 if graph.has_times else 58) + 11 * of_users + 32 * of_items + 10 * bool(content)


def _neighbour_bytes(graph: Graph, content: int) -> int:
    degrees = graph.interactions.degrees
    kinds = 1 + bool(graph.item_links.nnz) + graph.has_times
    shared = min(NEIGHBOURS * graph.item_count, int((degrees * degrees.clip(0, NEIGHBOURS)).sum()))
    return PER_NEIGHBOUR * (kinds * shared + bool(content) * ALIKE * graph.item_count)


def estimate(
    graph: Graph, recipe: Recipe, candidates: int, with_ranker: bool, uses_content: bool = True
) -> dict[str, int]:
    """Bytes beyond the graph itself, by what to change to lower them.

    They are what is kept to the end, and what the most demanding step needs besides.
    """
    cut, by_row, on_host = recipe.validation, not recipe.is_pairwise, not graph.backend.on_gpu
    folds = 1 if by_row else fold_count(graph, cut)
    given = graph.content.shape[1] if graph.content is not None and uses_content else 0
    content = min(given, recipe.content.topics or given)
    families = {name: (family(name), config) for name, config in recipe.features.items()}
    widths = {name: each.width(config, graph, content) for name, (each, config) in families.items()}
    row_bytes = 4 * sum(widths.values())
    per_graph = PER_EDGE * graph.entry_count // 2 + PER_NODE * graph.node_count
    kept = {
        "the code": on_host * (COMPILED_CODE + PYTORCH * _uses_pytorch(recipe)),
        "the graph and its folds: use fewer edges, or lower validation.positives": (folds + 1)
        * per_graph,
        "the content: lower content.topics": 4 * graph.item_count * content,
    }
    prepared, steps = {}, []
    for name, (each, config) in families.items():
        remedy = f"features.{name}: make it smaller or remove it, as in --recipe fast"
        size, models = each.memory(config, graph, content), len(each.models(config))
        if models:
            kept[remedy] = size * (folds + (not by_row))
            steps.append({remedy: COPIES_IN_TRAINING * size // models})
        else:
            prepared[remedy] = size
    rows = (
        folds
        * min(fold_size(graph, cut), cut.most_positives)
        * (1.3 + negatives_per_edge(graph, cut))
    )
    steps.append(
        {"the stacker's rows: lower validation.share": int(rows * row_bytes * COPIES_OF_ROWS)}
    )
    if with_ranker:
        used = sum(width for name, width in widths.items() if name not in recipe.ranking.without)
        per_row = 4 * (used + _list_width(graph, content)) * COPIES_OF_ROWS + PER_LIST_ROW
        size = _list_rows(graph, recipe, folds, content) * per_row
        steps.append({"the ranker's rows: lower ranking.lists": int(size)})
        steps.append({"the items' neighbours: use fewer items": _neighbour_bytes(graph, content)})
    remedy = "all candidates' features: use --recipe default or fast, which stream them"
    steps.append(prepared | {remedy: candidates * row_bytes * by_row})
    return dict(Counter(kept) + Counter(max(steps, key=lambda step: sum(step.values()))))


def _uses_pytorch(recipe: Recipe) -> bool:
    return bool(
        recipe.stacker.network_steps or {"bpr", "ease", "encoder", "lightgcn"} & {*recipe.features}
    )


def check_memory(graph: Graph, recipe: Recipe, candidates: int, with_ranker: bool) -> None:
    needs = estimate(graph, recipe, candidates, with_ranker)
    if sum(needs.values()) > free_bytes(graph.backend) and not is_used(graph, recipe.content):
        needs = estimate(graph, recipe, candidates, with_ranker, uses_content=False)
    require_on(graph.backend, needs)
