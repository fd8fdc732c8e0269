"""The commands that use a saved model."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from rapidsrec.data.fields import is_text, shorten
from rapidsrec.data.sources import Layout
from rapidsrec.engines.builtin import Columns, Engine
from rapidsrec.errors import InputError
from rapidsrec.files import prepare_file, replacing
from rapidsrec.progress import Stages
from rapidsrec.runtime import open_runtime, open_stages
from rapidsrec.serving.evidence import as_text
from rapidsrec.serving.model import Id, Model
from rapidsrec.serving.store import read_model
from rapidsrec.settings import SettingError, check_known

# Text that a spreadsheet would run: a formula, or a sign before a call or a link to a program.
FORMULA = r"^\s*(=.|[-+@].*(\w\s*\(|\|.*!))"
NEW_DATA = ("new_interactions", "new_item_links", "new_user_links", "new_item_features")


def load(folder: str | Path, *, device: str = "auto", engine: str = "auto") -> Model:
    """Open a saved model, on either device, ready to answer at once."""
    stages = open_stages(device, engine, quiet=True)
    fitted = read_model(Path(folder), stages.backend)
    model, first = Model(fitted, stages), int(fitted.data.graph.reads.rows[0])
    model.recommend(
        fitted.data.users.ids[first].as_py()
    )  # prepares the families, loads the kernels
    return model


@contextmanager
def _opened(
    folder: str | Path,
    device: str = "auto",
    engine: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
    header: bool | None = None,
    **new: Any,
) -> Iterator[tuple[Model, Stages]]:
    check_known("option", new, NEW_DATA)
    stages = open_stages(device, engine, quiet)
    with stages.stage("load", 0, ""):
        fitted = read_model(Path(folder), stages.backend)
    with open_runtime(stages, None, workers, scheduler) as runtime:
        model = Model(fitted, stages, runtime)
        given = {name.removeprefix("new_"): value for name, value in new.items()}
        yield model.extended(**given, header=header) if given else model, stages


def _refuse_formulas(out: Path, batch: Columns) -> None:
    for ids in (batch["user"], batch["item"]):
        if is_text(ids) and len(live := ids.filter(pc.match_substring_regex(ids, FORMULA))):
            cause = f"a spreadsheet would run the id {shorten(live[0].as_py())} as a formula"
            raise InputError(out, f"{cause}. Write a .parquet file, or pass --verbatim")


@contextmanager
def _writer(out: Path, verbatim: bool, engine: Engine) -> Iterator[Callable[[Columns], None]]:
    with replacing(out) as (draft,):
        if out.suffix.lower() == ".parquet":
            with engine.parquet_writer(draft) as write_parquet:
                yield write_parquet
            return
        with draft.open("wb") as file:

            def write_csv(batch: Columns) -> None:
                if not verbatim:
                    _refuse_formulas(out, batch)
                heads = "" if file.tell() else ",".join(batch) + "\n"
                file.writelines([heads.encode(), engine.csv_rows(batch)])

            yield write_csv


def _write(out: Path, batches: Iterable[Columns], verbatim: bool, stages: Stages) -> dict[str, int]:
    """Returns the number of rows from each source."""
    sources = Counter[str]()
    with _writer(out, verbatim, stages.engine) as write:
        for batch in batches:
            with stages.stage("write", len(batch["score"]), "rows"):
                write(batch)
            sources.update(
                {c["values"]: c["counts"] for c in pc.value_counts(batch["source"]).to_pylist()}
            )
    counts = ", ".join(f"{count:,} {source}" for source, count in sources.items()) or "none"
    stages.say(f"\n{stages.table()}\n\nwrote {out}. Rows by source: {counts}")
    return dict(sources)


def score(
    model: str | Path,
    pairs: Any,
    out: str | Path,
    *,
    user_column: str | int | None = None,
    item_column: str | int | None = None,
    verbatim: bool = False,
    **options: Any,
) -> dict[str, int]:
    """Write user, item, score and source for each pair, and return the rows by source."""
    prepare_file(Path(out), (".csv", ".parquet"), pairs, *map(options.get, NEW_DATA))
    layout = Layout(header=options.get("header"), user_column=user_column, item_column=item_column)
    with _opened(model, **options) as (opened, stages):
        return _write(Path(out), opened.score_batches(pairs, layout), verbatim, stages)


def recommend(
    model: str | Path,
    out: str | Path,
    *,
    users: Any = None,
    items: Any = None,
    k: int = 20,
    allow: Any = None,
    bar: Any = None,
    verbatim: bool = False,
    **options: Any,
) -> dict[str, int]:
    """Write lists for `users`, for all, or for a new user who has `items`. A path lists ids."""
    if users is not None and items is not None:
        raise SettingError("give only one of users and items")
    prepare_file(Path(out), (".csv", ".parquet"), users, allow, bar, *map(options.get, NEW_DATA))
    with _opened(model, **options) as (opened, stages):
        if items is not None:
            opened, user = opened.with_user(items)
            users = [user]
        return _write(
            Path(out),
            opened.list_batches(users, k, allow, bar, options.get("header")),
            verbatim,
            stages,
        )


def explain(
    model: str | Path, user: Id, item: Id, *, quiet: bool = False, **options: Any
) -> dict[str, Any]:
    """As `Model.explain`. Unless `quiet`, it is also printed."""
    with _opened(model, quiet=True, **options) as (opened, _):
        found = opened.explain(user, item)
    if not quiet:
        print(as_text(found))
    return found
