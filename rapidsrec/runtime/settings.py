"""Frozen, validated settings, with errors that name the setting and suggest a spelling."""

from typing import Any, Self, get_args

import pydantic

from rapidsrec.errors import SettingError, check_known, check_range

MAX_DIM = 2048
MAX_SEED = 2**32 - 1


def within(low: float, high: float, *, default: Any) -> Any:
    """A field that must lie in [low, high]."""
    return pydantic.Field(default, ge=low, le=high)


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, strict=True, extra="forbid", defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            self._refuse(error.errors()[0])

    @classmethod
    def _refuse(cls, fault: Any) -> None:
        name, value, kind = fault["loc"][0], fault["input"], fault["type"]
        check_known("setting", [name], cls.model_fields)
        field = cls.model_fields[name]
        if kind == "literal_error":
            check_known(name, [str(value)], get_args(field.annotation))
        if kind in ("greater_than_equal", "less_than_equal") and field.metadata:
            check_range(name, value, field.metadata[0].ge, field.metadata[1].le)
        if field.annotation in (int, float, bool):
            raise SettingError(f"{name} must be of type {field.annotation.__name__}: {value!r}")
        raise SettingError(f"{name} cannot be {value!r}. {fault['msg']}")

    def replace(self, **changes: Any) -> Self:
        return type(self)(**dict(self) | changes)


def table_list(default: Settings) -> Any:
    """A field that takes a list of one or more tables."""
    return pydantic.Field((default,), strict=False, min_length=1)
