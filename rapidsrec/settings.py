"""Frozen settings that check their own ranges, and are built from plain tables."""

import dataclasses
import difflib
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from rapidsrec.errors import RapidsrecError

MAX_DIM = 2048
MAX_SEED = 2**32 - 1


class SettingError(RapidsrecError):
    pass


def within(low: float, high: float, *, default: Any) -> Any:
    """A dataclass field that must lie in [low, high]."""
    return dataclasses.field(default=default, metadata={"range": (low, high)})


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise SettingError(f"{name} must be from {low:,} to {high:,}, not {value}")


def check_known(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    known = sorted(known)
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
            raise SettingError(f"unknown {kind} {name!r}; {hint}")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            name, value = field.name, getattr(self, field.name)
            if typing.get_origin(field.type) is Literal:
                check_known(name, [str(value)], typing.get_args(field.type))
            elif field.type in (int, float, bool):
                if type(value) is not field.type and (field.type, type(value)) != (float, int):
                    raise SettingError(f"{name} must be of type {field.type.__name__}: {value!r}")
                if "range" in field.metadata:
                    check_range(name, value, *field.metadata["range"])

    @classmethod
    def from_table(cls, table: object) -> Self:
        """Build from a TOML table. A field typed `tuple[S, ...]` takes an array of tables."""
        if not isinstance(table, Mapping):
            raise SettingError(f"expected a table of settings, not {table!r}")
        kinds = {field.name: field.type for field in dataclasses.fields(cls)}
        check_known("setting", table, kinds)
        values = dict(table)
        for name, value in table.items():
            if typing.get_origin(kinds[name]) is tuple:
                if not isinstance(value, list) or not value:
                    raise SettingError(f"{name} must be a list of one or more tables")
                values[name] = tuple(map(typing.get_args(kinds[name])[0].from_table, value))
        return cls(**values)
