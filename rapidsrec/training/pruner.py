"""A small network on cheap columns, which chooses the candidates that the ranker sees."""

from rapidsrec.ops.backend import Array
from rapidsrec.ops.ranks import is_among_best
from rapidsrec.ranking.stacker import Examples, Stacker, fit_list_network
from rapidsrec.runtime.context import Context

WIDTH, STEPS = 32, 600
PRUNED_LENGTH = 25  # a longer list goes on from all its candidates
SHORTLISTS = (40, 50, 64, 80, 100, 128)
# Of the hits that the ranker expects in such a list.
KEPT_HITS = 0.996


def fit_pruner(
    examples: Examples,
    is_training: Array,
    is_validation: Array,
    whole_lists: Array,
    chances: Array,
    context: Context,
) -> tuple[Stacker | None, Array]:
    """The pruner, if a "shortlist" in its `about` will do, and which of `whole_lists` it keeps.

    Those are rows, and `chances` are the ranker's scores for them.
    """
    fitted_on, lists = (is_training, is_validation), examples.groups[whole_lists]
    pruner = fit_list_network(examples, *fitted_on, STEPS, WIDTH, context, "pruner fit")
    scores = pruner.predict(examples.features, context, whole_lists)

    def expected_hits(chances: Array) -> float:
        return float(chances[is_among_best(chances, lists, PRUNED_LENGTH)].sum(dtype=float))

    enough = KEPT_HITS * expected_hits(chances)
    for length in SHORTLISTS:
        if expected_hits(chances * (kept := is_among_best(scores, lists, length))) >= enough:
            return pruner.with_parts({}, shortlist=length), kept
    return None, chances >= 0
