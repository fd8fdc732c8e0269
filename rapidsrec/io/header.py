"""Which rows of a table are titles and a header, and which of its columns are the wanted ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rapidsrec.errors import InputError, SettingError, check_known

MAX_TITLE_ROWS = 20
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
COMMENT = re.compile(r"[#%]+(\s|$)")  # unlike the id #tag, or a spreadsheet's #N/A

Sample = list[list[str]]  # the first rows of a file


@dataclass(frozen=True)
class Column:
    names: tuple[str, ...]  # what errors call it, then other names that a header may give it
    chosen: str | int | None = None  # the name, or the position from 1, that the user gave

    def at(self, chosen: str | int | None) -> "Column":
        return replace(self, chosen=chosen)


USER = Column(("user", "author", "customer", "reader", "member", "uid"))
ITEM = Column(("item", "paper", "product", "movie", "book", "article", "track", "iid"))
SOURCE = Column(("source", "citing", "src", "from"))
TARGET = Column(("target", "cited", "dst", "to"))
WEIGHT = Column(("weight",))
TIME = Column(("time",))
_KNOWN = {name for column in (USER, ITEM, SOURCE, TARGET) for name in column.names}
_KNOWN |= {f"{name}{end}" for name in ("node", "id", *_KNOWN) for end in "12"} | {"coauthor"}


def _stem(name: str) -> str:
    """`Author ID`, `author_id` and `Authors` all give `author`."""
    return re.sub(r"(?<=.)[ _-]?(ids?|s)$", "", name.casefold())


def rows_above_numbers(sample: Sample) -> int:
    """How many rows stand above a table of numbers.

    They end with the last row that is a comment or holds no number, so that a damaged first row
    such as `x 5` is reported, not skipped.
    """
    count, head = 0, sample[: MAX_TITLE_ROWS + 1]
    for index, fields in enumerate(head):
        numeric = [bool(NUMBER.fullmatch(field)) for field in fields]
        if all(numeric):
            return count
        if not any(numeric) or COMMENT.match(fields[0]):
            count = index + 1
    return count if count < len(head) else 0


def _is_header(row: list[str], below: Sample, given: set[str]) -> bool:
    """It has column names that we know, or no digits above columns that all have them."""
    stems = set(map(_stem, row))
    if given & {field.casefold() for field in row} or len(stems & _KNOWN) >= min(len(row), 2):
        return True
    if len(row) == 1:
        return stems == {"id"}
    if not below or {field for other in below for field in other[:2]} & {*row[:2]} - {""}:
        return False
    if _stem(row[0]) in ("id", *ITEM.names):  # feature columns may be named by numbers
        return True

    def counts_below(at: int, pattern: str) -> bool:
        values = [other[at] for other in below if at < len(other) and other[at]]
        return bool(values) and all(re.search(pattern, value) for value in values)

    ids = range(min(len(row), 2))
    if all(not re.search(r"\d", row[at]) and counts_below(at, r"\d") for at in ids):
        return True
    number = f"^{NUMBER.pattern}$"
    words = not any(NUMBER.fullmatch(field) for field in row)
    return words and any(counts_below(at, number) for at in range(len(row)))


def _comment_rows(sample: Sample) -> int:
    return next((at for at, row in enumerate(sample) if not COMMENT.match(row[0])), len(sample))


def rows_above_lists(sample: Sample, header: bool | None) -> int:
    """How many rows stand above rows of any length: only among numbers can they be told."""
    if header is not None:
        return min(_comment_rows(sample) + header, len(sample))
    return _titles_of_numbers(sample) or _comment_rows(sample)


def _titles_of_numbers(sample: Sample) -> int:
    titles = rows_above_numbers(sample)
    return titles * all(NUMBER.fullmatch(field) for row in sample[titles:] for field in row)


def rows_above_ids(sample: Sample, header: bool | None, wanted: Sequence[Column] = ()) -> int:
    """How many rows stand above a table of any ids. The last of them may be a header."""
    head, comments = sample[: MAX_TITLE_ROWS + 1], _comment_rows(sample)
    if header is False or comments >= len(head):
        return comments
    names = (column.chosen for column in wanted if isinstance(column.chosen, str))
    given = {name.casefold() for name in names if not name.isdigit()}
    if len(sample[-1]) > 1 and (titles := _titles_of_numbers(sample)):
        return titles
    # Rows above a header must look like titles: `user item` amid other rows is one of them.
    widths = [len(row) for row in sample[comments:]]
    first = comments + widths.index(max(widths[::-1], key=widths.count))
    for at in range(comments, min(first + 1, len(head))):
        is_wide_enough = len(head[at]) >= len(sample[first])
        if is_wide_enough and _is_header(head[at], sample[max(at + 1, first) :], given):
            fits = at == first or not _is_header(sample[first], sample[first + 1 :], given)
            if fits:
                return at + 1
    return comments + bool(header)


def _position(source: Path | str, header: Sequence[str], width: int, column: Column) -> int:
    chosen = str(column.chosen)
    for spell in (str, str.casefold):
        if (spelled := [spell(name) for name in header]).count(spell(chosen)) == 1:
            return spelled.index(spell(chosen))
    if chosen.isdigit() and 1 <= int(chosen) <= width:
        return int(chosen) - 1
    try:
        check_known(f"{column.names[0]} column", [chosen] if header else [], header)
    except SettingError as error:
        raise InputError(source, str(error)) from None
    raise InputError(source, f"no single column is {chosen!r}; give a position from 1 to {width}")


def find_columns(
    source: Path | str, header: Sequence[str], width: int, wanted: Sequence[Column]
) -> tuple[list[int], bool]:
    """Each wanted column's position, and whether names settled them all. The rest go in order."""
    found = {
        index: _position(source, header, width, column)
        for index, column in enumerate(wanted)
        if column.chosen is not None
    }
    if len(set(found.values())) < len(found):
        raise InputError(source, "one column is chosen for two purposes")
    stems, guessed = list(map(_stem, header)), []
    for index, column in enumerate(wanted):
        named = [at for at, s in enumerate(stems) if s in column.names and at not in found.values()]
        first_choice = [at for at in named if stems[at] == column.names[0]]
        if index not in found and len(first_choice or named) == 1:
            found[index] = (first_choice or named)[0]
            guessed.append(found[index])
    unnamed = {at for at, name in enumerate(header) if re.fullmatch(r"|Unnamed: 0", name)}
    in_order = [at for at in range(width + len(wanted)) if at not in unnamed]
    missing = [index for index in range(len(wanted)) if index not in found]
    if missing and any(at not in in_order[: len(wanted)] for at in guessed):
        name = wanted[missing[0]].names[0]
        raise InputError(source, f"cannot tell which of {', '.join(header)} is the {name} column")
    free = (at for at in in_order if at not in found.values())
    return [found[i] if i in found else next(free) for i in range(len(wanted))], not missing
