"""The types of the public calls' keywords, and the check that names a misspelt one."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np

from rapidsrec.errors import RapidsrecError, suggestion
from rapidsrec.io.layout import FeatureKind
from rapidsrec.runtime.forks import guard_against_fork


class Frame(Protocol):
    """A pandas or cuDF DataFrame, or an Arrow table."""

    @property
    def columns(self) -> object: ...


class SparseMatrix(Protocol):
    """From SciPy or CuPy."""

    def tocoo(self) -> object: ...


class HeteroData(Protocol):
    """From PyTorch Geometric."""

    @property
    def edge_types(self) -> object: ...


class Matrix(Protocol):
    """From NumPy, CuPy, SciPy or PyTorch."""

    @property
    def shape(self) -> object: ...


type PathLike = str | Path
type Id = str | int
type IdList = Id | Collection[Id]
type ColumnChoice = str | int | None
type TableLike = PathLike | Frame | Mapping[str, Collection[object]] | Sequence[Sequence[Id]]
type Interactions = TableLike | SparseMatrix | HeteroData
type LinkTables = TableLike | SparseMatrix | Mapping[str, TableLike | SparseMatrix] | None
type Features = TableLike | Matrix | None
type FeatureKinds = Mapping[str, FeatureKind] | None
type Quality = Literal["full", "quick"]
type Where = Mapping[str, object] | None
type Excluded = TableLike | Mapping[Id, IdList] | None
type Compared = Literal["both", "behaviour", "content"]
type Changes = Mapping[str, object] | None
type Device = Literal["auto", "cpu", "cuda"]
type EngineName = Literal["auto", "builtin", "rapids"]
type FileFormat = Literal["table", "adjacency"]
type DecimalMark = Literal[".", ","] | None
type DateOrder = Literal["dmy", "mdy", "ymd"] | None
type Predict = Literal["later", "next"] | None
type Rule = Literal["auto", "validation", "degree", "quota", "share", "threshold"]
type JsonObject = dict[str, Any]


class KeywordError(RapidsrecError, TypeError):
    pass


def public[**Parameters, Returned](
    function: Callable[Parameters, Returned],
) -> Callable[Parameters, Returned]:
    """Wraps every public call. An unknown keyword is refused, with the one likely meant."""
    known = [name for name in inspect.signature(function).parameters if name != "self"]

    @wraps(function)
    def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        if name := next((name for name in keywords if name not in known), None):
            hint = suggestion(name, known)
            raise KeywordError(f"{function.__qualname__}() has no keyword {name!r}; {hint}")
        guard_against_fork()
        return function(*arguments, **keywords)

    return checked


def as_list(ids: Any) -> Any:
    """One id as a list of one. Anything else is left as it is."""
    return [ids] if np.isscalar(ids) else ids


def cache_folder(cache: PathLike | bool | None, beside: PathLike | None) -> Path | None:
    """Where the keyword `cache` puts the stage cache. True means inside the output folder."""
    if cache is True:
        return None if beside is None else Path(beside, "cache")
    return Path(cache) if cache else None
