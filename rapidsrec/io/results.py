"""Write scored pairs and lists as CSV or Parquet."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow.compute as pc

from rapidsrec.engines.tables import ArrowTables, Batch
from rapidsrec.errors import InputError, shorten
from rapidsrec.io.fields import is_text, matches
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.files import replacing

# A spreadsheet runs text that starts with one of these signs, in either width...
FORMULA = "^\\s*[-+=@\uff0d\uff0b\uff1d\uff20]\\s*\\S"
# ...but for a number, and a handle such as @ann that cannot be a cell such as @A1.
HARMLESS = r"^([-+]\d+(\.\d+)?|@([A-Za-z_]+|[A-Za-z_]{4}\w*))$"
RESULT_SUFFIXES = (".csv", ".parquet")


def _refuse_formulas(out: Path, batch: Batch) -> None:
    for ids in (batch[name] for name in ("user", "item", "similar") if name in batch):
        if not is_text(ids):
            continue
        signed = ids.filter(matches(ids, FORMULA))
        if len(live := signed.filter(~matches(signed, HARMLESS))):
            cause = f"a spreadsheet would run the id {shorten(live[0].as_py())} as a formula"
            raise InputError(out, f"{cause}. Write a .parquet file, or pass --verbatim")


@contextmanager
def _writer(out: Path, verbatim: bool, tables: ArrowTables) -> Iterator[Callable[[Batch], None]]:
    with replacing(out) as (draft,):
        if out.suffix.lower() == ".parquet":
            with tables.parquet_writer(draft) as write_parquet:
                yield write_parquet
            return
        with draft.open("wb") as file:

            def write_csv(batch: Batch) -> None:
                if not verbatim:
                    _refuse_formulas(out, batch)
                heads = "" if file.tell() else ",".join(batch) + "\n"
                file.writelines([heads.encode(), tables.csv_rows(batch)])

            yield write_csv


def write_results(
    out: Path, batches: Iterable[Batch], verbatim: bool, context: Context
) -> dict[str, int]:
    """Returns the number of rows from each source."""
    sources = Counter[str]()
    with _writer(out, verbatim, context.engine.tables) as write:
        for batch in batches:
            with context.stage("write", len(batch["score"]), "rows"):
                write(batch)
            if "source" in batch:
                counted = pc.value_counts(batch["source"]).to_pylist()
                sources.update({each["values"]: each["counts"] for each in counted})
            else:
                sources["model"] += len(batch["score"])
    counts = ", ".join(f"{count:,} {source}" for source, count in sources.items()) or "none"
    context.log(f"\n{context.progress.table()}\n\nwrote {out}. Rows by source: {counts}")
    return dict(sources)
