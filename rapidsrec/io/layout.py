"""What a user can say about how the input is written. None means that it is told from the input."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self, get_args

from rapidsrec.errors import SettingError, check_known
from rapidsrec.io.columns import ITEM, SOURCE, TARGET, USER, Column

DATE_ORDERS = ("dmy", "mdy", "ymd")
type FeatureKind = Literal["number", "flag", "vector", "category", "list", "text", "ignore"]


@dataclass(frozen=True)
class Dialect:
    """Holds for every text file of one command."""

    header: bool | None = None
    encoding: str | None = None  # by default UTF-8
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise SettingError(f"decimal must be '.' or ',', not {self.decimal!r}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            cause = f"unknown encoding {self.encoding!r}; try utf-8, cp1252 or utf-16"
            raise SettingError(cause) from None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        return cls(**{f.name: keywords[f.name] for f in fields(cls) if f.name in keywords})

    def refuse(self, names: tuple[str, ...], cause: str) -> None:
        """If any of these was given, though it could have no effect."""
        defaults = {field.name: field.default for field in fields(self)}
        for name in names:
            if getattr(self, name) != defaults[name]:
                raise SettingError(f"--{name.replace('_', '-')} does not apply: {cause}")


@dataclass(frozen=True)
class Layout(Dialect):
    """Also the columns of the interactions. A column is a name, or a position from 1."""

    format: str = "table"
    user_column: str | int | None = None
    item_column: str | int | None = None
    weight_column: str | int | None = None
    time_column: str | int | None = None  # False for none, even if one is plain to see
    rating_column: str | int | None = None  # likewise
    event_column: str | int | None = None  # likewise
    date_order: str | None = None
    directed: bool = False
    feature_kind: Mapping[str, str] | None = None  # by the name of a feature
    text_model: str | Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_known("format", [self.format], ("table", "adjacency"))
        check_known("date order", filter(None, [self.date_order]), DATE_ORDERS)
        if not isinstance(self.feature_kind, Mapping | None):
            raise SettingError('feature_kind must be a dict, such as {"size": "category"}')
        kinds = map(str, (self.feature_kind or {}).values())
        check_known("feature kind", kinds, get_args(FeatureKind.__value__))
        if self.format == "adjacency":
            self.refuse(COLUMN_OPTIONS, "the adjacency format has no columns to choose")

    def columns(self, is_one_type: bool = False) -> list[Column]:
        """The two ids, and then the other columns that the user named."""
        first, second = (SOURCE, TARGET) if is_one_type else (USER, ITEM)
        ids = [first.at(self.user_column, "user"), second.at(self.item_column, "item")]
        named = {role: getattr(self, f"{role}_column") for role in _VALUES}
        chosen = {role: at for role, at in named.items() if at is not None and at is not False}
        return ids + [Column((role,)).at(at) for role, at in chosen.items()]


_VALUES = ("weight", "time", "rating", "event")
COLUMN_OPTIONS = tuple(f"{role}_column" for role in ("user", "item", *_VALUES))
