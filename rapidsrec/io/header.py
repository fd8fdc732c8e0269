"""Which rows of a text table are titles and a header."""

import re
from collections.abc import Sequence

from rapidsrec.io.columns import ITEM, SOURCE, TARGET, USER, Column, Sample, stem

MAX_TITLE_ROWS = 20
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
COMMENT = re.compile(r"[#%]+(\s|$)")  # unlike the id #tag, or a spreadsheet's #N/A

_KNOWN = {name for column in (USER, ITEM, SOURCE, TARGET) for name in column.names}
_KNOWN |= {f"{name}{end}" for name in ("node", "id", *_KNOWN) for end in "12"}
_KNOWN |= {"coauthor", "timestamp", "rating"}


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
    stems = set(map(stem, row))
    if given & {field.casefold() for field in row} or len(stems & _KNOWN) >= min(len(row), 2):
        return True
    if len(row) == 1:
        return stems == {"id"}
    if not below or {field for other in below for field in other[:2]} & {*row[:2]} - {""}:
        return False
    if stem(row[0]) in ("id", *ITEM.names):  # feature columns may be named by numbers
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
        is_wide_enough = len(column_names(head[at], sample[first:])) >= len(sample[first])
        if is_wide_enough and _is_header(head[at], sample[max(at + 1, first) :], given):
            fits = at == first or not _is_header(sample[first], sample[first + 1 :], given)
            if fits:
                return at + 1
    return comments + bool(header)


def column_names(row: list[str], below: Sample) -> tuple[str, ...]:
    """From the last row above the data. R gives no name to its column of row names."""
    names = row[1:] if COMMENT.fullmatch(row[0]) else row
    is_short = {len(each) for each in below} == {len(names) + 1} and len(names) > 1
    has_row_names = is_short and len({each[0] for each in below}) == len(below) >= 10
    return ("", *names) if has_row_names and set(map(stem, names)) & _KNOWN else tuple(names)
