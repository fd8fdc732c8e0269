"""Telling ids that are new from ids that are another data set's, or are spelt another way."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.ids import Vocabulary, respelt
from rapidsrec.errors import InputError, shorten

NEARLY_NONE = 0.02
# Fewer ids than this may all be new by chance.
MANY = 20


def check_matches(
    source: Path | str, kind: str, ids: pa.Array, known: Vocabulary, *, fewest: float = MANY
) -> int:
    """How many of the distinct `ids` are unknown. It refuses a list that cannot be meant.

    That is one with `fewest` or more ids, nearly none of them known; or one whose unknown ids are
    mostly known under another spelling, as 7 is for 007 or 7.0.
    """
    if not (is_unknown := known.nodes(ids) == len(known)).any() or not len(known):
        return int(is_unknown.sum())
    unknown = ids.filter(is_unknown)
    is_foreign = len(ids) - len(unknown) <= NEARLY_NONE * min(len(ids), len(known))
    if not is_foreign and len(unknown) < MANY:
        return len(unknown)
    counts = f"{len(unknown):,} of its {len(ids):,} {kind} ids are unknown"
    twins = pc.index_in(respelt(unknown), known.respelt)
    if 2 * twins.null_count <= len(unknown):
        at = pc.index(pc.is_valid(twins), True).as_py()
        given, ours = shorten(unknown[at].as_py()), shorten(known.ids[twins[at].as_py()].as_py())
        if given.lower() != ours.lower() or len(unknown) >= MANY:  # Ann may be another than ann
            raise InputError(source, f"{counts}: it has {given} for {ours}. Spell ids the same way")
    if is_foreign and len(ids) >= fewest:
        given, ours = shorten(unknown[0].as_py()), shorten(known.ids[0].as_py())
        raise InputError(source, f"{counts}: it has {given}, where known ids are like {ours}")
    return len(unknown)
