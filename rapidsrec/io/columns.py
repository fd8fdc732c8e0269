"""Which of a table's columns are the wanted ones. A guess is made only where there is no doubt."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import Protocol

from rapidsrec.errors import InputError, shorten, suggestion

Sample = list[list[str]]  # the first rows of a table
SAMPLE_ROWS = 1000


class Top(Protocol):
    """What is known of a table before it is read."""

    source: Path | str
    header: tuple[str, ...]
    width: int

    @property
    def indices(self) -> Collection[int]:
        """The positions of a frame's index levels."""

    @property
    def sample(self) -> Sample: ...


@dataclass(frozen=True)
class Column:
    names: tuple[str, ...]  # what errors call it, then other names that a header may give it
    chosen: str | int | None = None  # the name, or the position from 1, that the user gave
    option: str | None = None  # "user" if --user-column chooses it
    is_optional: bool = False  # nobody named it, and a row may end before it. Such come last

    @property
    def role(self) -> str:
        return self.names[0]

    def at(self, chosen: str | int | None, option: str | None = None) -> "Column":
        return replace(self, chosen=chosen, option=option or self.role)


_USERS = "user author customer reader member uid account client visitor reviewer buyer"
_ITEMS = "item paper product movie book article track iid sku asin isbn song stockcode"
USER, ITEM = Column(tuple(_USERS.split())), Column(tuple(_ITEMS.split()))
SOURCE = Column(("source", "citing", "src", "from"))
TARGET = Column(("target", "cited", "dst", "to"))
WEIGHT = Column(("weight",))

UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_NUMBERED = re.compile(r"(column|col|field|_?c|v|x|f)?[ _.]?\d*|Unnamed: \d+", re.IGNORECASE)
_ROW_IDS = ("id", "index", "row", "n", "no", "rowid")
_NOT_IDS = re.compile(
    r"(.*[ _])?(time|timestamp|ts|date|datetime|day|at|when|year|rating|star|score|weight|count"
    r"|play|quantity|qty|price|amount|value|label|note|comment|review|type|event|order|transaction)"
)
_DATE = r"\d{1,4}[/-]\d\d?[/-]\d{1,4}([ T]\d\d?:.*)?|\d\d?\.\d\d?\.\d{4}.*"
# What a column looks like if most of its values match.
_LOOKS = {
    "dates": _DATE,
    "lists": r"\[?\d+([ ,]+\d+)+\]?|[\[{][^\]}]*",
    "times": r"(9|[12]\d)\d{8}(\d{3})*",
    "amounts": r"-?\d*[.,]\d*[1-9]\d*",
}
_FEW_VALUES, _ENOUGH_ROWS = 11, 20


def untyped(name: str) -> str:
    """In lower case, without RecBole's `:token` or `:float`."""
    return re.sub(r":(token|float)(_seq)?$", "", name.casefold())


def stem(name: str) -> str:
    """`Author ID`, `author_id` and `Authors` all give `author`."""
    return re.sub(r"(?<=.)[ _-]?(ids?|s)$", "", untyped(name))


def _position(table: Top, column: Column) -> int:
    chosen, header = str(column.chosen), table.header
    for spell in (str, untyped):
        if (spelled := list(map(spell, header))).count(spell(chosen)) == 1:
            return spelled.index(spell(chosen))
    if chosen.isdigit() and 1 <= int(chosen) <= table.width:
        return int(chosen) - 1
    hint = f"give a position from 1 to {table.width}"
    hint = suggestion(chosen, header) if header and chosen not in header else hint
    raise InputError(table.source, f"no single {column.role} column is {chosen!r}; {hint}")


def row_labels(table: Top) -> set[int]:
    """The positions of a frame's index, and of the unnamed columns in which files keep one."""
    unnamed = (at for at, name in enumerate(table.header) if UNNAMED.fullmatch(name))
    return {*unnamed, *table.indices}


def named_columns(table: Top, wanted: Sequence[Column]) -> dict[int, int]:
    """The position of each of `wanted` that the user or the header names."""
    found = {n: _position(table, each) for n, each in enumerate(wanted) if each.chosen is not None}
    if len(set(found.values())) < len(found):
        raise InputError(table.source, "one column is chosen for two purposes")
    for number, column in enumerate(wanted):
        free = [
            (at, stem(name)) for at, name in enumerate(table.header) if at not in found.values()
        ]
        named = [at for at, name in free if name == column.role]
        named = named or [at for at, name in free if name in column.names]
        if number not in found and len(named) == 1:
            found[number] = named[0]
    return found


def free_names(table: Top, wanted: Sequence[Column]) -> dict[int, str]:
    """By position, the header's names besides those of `wanted`, with no spaces or marks."""
    if table.width <= len(wanted):
        return {}
    taken = named_columns(table, wanted).values()
    names = enumerate(re.sub(r"[ _.-]", "", untyped(name)) for name in table.header)
    return {at: name for at, name in names if at not in taken}


def _look(values: list[str]) -> str | None:
    """What the values seem to be, if not ids."""
    if len(values) < _ENOUGH_ROWS:
        return None
    for look, pattern in _LOOKS.items():
        if sum(map(bool, map(re.compile(pattern).fullmatch, values))) > 0.7 * len(values):
            return look
    is_whole = all(value.isdecimal() and len(value) < 30 for value in values)
    if is_whole and all(a < b for a, b in pairwise(map(int, values))):
        return "row numbers"
    # A few users in turn, as at the top of a sorted log, are no categories.
    if len(set(values)) <= _FEW_VALUES and len(list(groupby(values))) > len(set(values)):
        return "ratings" if all(re.fullmatch(r"[-\d.,]+", v) for v in values) else "categories"
    return None


def _values(table: Top, at: int) -> list[str]:
    return [row[at] for row in table.sample if at < len(row) and row[at]]


def _doubt(table: Top, first: list[int], rest: list[int], is_strict: bool) -> str | None:
    """Why the `first` columns may not be the ids."""
    rows, others = table.sample, (_values(table, at) for at in rest[:20])
    rivals = sum(len(set(values)) > 1 and not _look(values) for values in others)
    widths, once_each = set(map(len, rows)), len({row[0] for row in rows if row}) == len(rows)
    signs = once_each + (rivals > 1) + (len(widths) > 1)
    if not table.header and rivals and len(rows) >= _ENOUGH_ROWS and signs > 1:
        return "the rows look like lists, which need --format adjacency"
    never = {"dates", "lists"} | ({"times", "ratings"} if is_strict else set())
    never |= {"row numbers"} if is_strict and rest else set()
    for at in first:
        if (look := _look(_values(table, at))) and (rivals or look in never):
            return f"column {at + 1} looks like {look}"
    is_named = not all(map(_NUMBERED.fullmatch, table.header))
    return "several could be" if is_named and rivals else None


def find_columns(
    table: Top, wanted: Sequence[Column], *, is_exact: bool = False, is_strict: bool = False
) -> list[int]:
    """Those with no name go in order.

    If `is_exact`, the table may have no other columns. `is_strict` is for a whole log, in which ids
    that look like times or ratings are in doubt even if no other column could be ids.
    """
    found, header = named_columns(table, wanted), dict(enumerate(table.header))
    may_hold_lists = is_strict and isinstance(table.source, Path)  # a frame's lists are not text
    for number in (n for n in found if may_hold_lists and n < 2 and wanted[n].chosen is None):
        if _look(_values(table, found[number])) == "lists":
            raise _cannot_tell(table, [wanted[number]], "it holds lists, and a row is one pair")
    missing = [number for number in range(len(wanted)) if number not in found]
    taken = {*found.values(), *row_labels(table)}
    due = sum(not column.is_optional for column in wanted)
    free = [at for at in range(max(table.width, len(header), due)) if at not in taken]
    if (ids := [wanted[n] for n in missing if wanted[n].names != WEIGHT.names]) and not is_exact:
        stems = {at: stem(header.get(at, "")) for at in free}
        likely = [at for at in free if not _NOT_IDS.fullmatch(stems[at])]
        if table.width > len(wanted):
            likely = [at for at in likely if stems[at] not in _ROW_IDS]
        first, rest = likely[: len(ids)], likely[len(ids) :]
        if (
            cause := _doubt(table, first, rest, is_strict)
            if len(first) == len(ids)
            else "none is named so"
        ):
            raise _cannot_tell(table, ids, cause)
        free = first + [at for at in free if at > first[-1]]
    free += range(table.width, table.width + len(wanted))  # which the reader will miss
    found |= dict(zip(missing, free, strict=False))
    return [found[number] for number in range(len(wanted))]


def _cannot_tell(table: Top, columns: list[Column], cause: str) -> InputError:
    names = [column.role for column in columns]
    mend = f"Call {' and '.join(map(repr, names))} so in a header"
    if option := columns[0].option:
        options = " and ".join(f"--{column.option}-column" for column in columns)
        mend = f"Pass {options} ({option}_column= in Python), with a name or a position from 1"
    top = [row[:8] for row in (table.header, *table.sample[:3]) if row]
    shown = "".join(f"\n  {', '.join(map(shorten, row))}" for row in top)
    problem = f"cannot tell which column holds the {' and the '.join(names)}: {cause}"
    return InputError(table.source, f"{problem}. {mend}. The table begins:{shown}")
