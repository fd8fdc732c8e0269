"""Ordinary exports give the graph of a clean file. Doubtful ones are refused, with a way on."""

import io
import json
import zipfile

import numpy as np
import pandas
import pyarrow as pa
import pytest
import torch
from pyarrow import parquet
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToUndirected

from rapidsrec import RapidsrecError
from rapidsrec.data.dataset import build_dataset
from rapidsrec.io.edge_lists import read_edges
from rapidsrec.io.layout import Layout
from rapidsrec.io.sources import Inputs, read_sources
from tests.graphs import context_on


def made_up_log(rows=240):
    rng = np.random.default_rng(0)
    cells = rng.permutation(40 * 30)[:rows]
    log = pandas.DataFrame({"user": cells // 30 + 1, "item": cells % 30 + 1})
    times = 1_600_000_020 + 60 * rng.integers(500_000, size=rows)
    return log.assign(rating=rng.integers(1, 6, rows), time=times)


LOG = made_up_log()
PAIRS = LOG[["user", "item"]]
DATED = LOG.assign(time=pandas.to_datetime(LOG.time, unit="s"))
HISTORIES = LOG.groupby("user")["item"].agg(lambda items: list(map(str, items)))


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def lines(pattern, frame=LOG):
    return "".join(pattern.format(n=n, **row) + "\n" for n, row in frame.T.to_dict().items())


def pairs_of(frame):
    return {(str(user), str(item)) for user, item in zip(frame.user, frame["item"], strict=True)}


def workbook(*sheets):
    """An OpenDocument spreadsheet, with these lists of rows."""

    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p>'
        return f'<table:table-cell office:value-type="float" office:value="{value}">'

    def row(values):
        cells = "".join(f"{cell(value)}</table:table-cell>" for value in values)
        return f"<table:table-row>{cells}</table:table-row>"

    body = "".join(
        f'<table:table table:name="s{n}">{"".join(map(row, rows))}</table:table>'
        for n, rows in enumerate(sheets)
    )
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content>{body}</office:document-content>"
        )
    return content.getvalue()


def feather(frame):
    frame.to_feather(content := io.BytesIO())
    return content.getvalue()


@pytest.fixture
def read(cpu, tmp_path):
    def read(content, name="log.csv", **layout):
        if isinstance(content, str | bytes):
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
            content = tmp_path / name
        return build_dataset(
            read_sources(Inputs(content), context_on(cpu, False), Layout(**layout)), cpu
        )

    return read


def found(data):
    ends = data.users.ids.take(data.events.users), data.items.ids.take(data.events.items)
    assert len(data.events) == data.graph.barred.nnz
    return pairs_of(pandas.DataFrame({"user": ends[0], "item": ends[1]}))


SHEET = [["Reads of 2026"], list(LOG), *LOG.values.tolist()]
RECORDS = LOG.assign(seen=True)[["rating", "seen", "user", "item"]].to_dict("records")
READABLE = {
    "movielens.dat": lines("{user}::{item}::{rating}::{time}"),
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "lines.txt": "\n".join(map(json.dumps, RECORDS)),
    "mixed.jsonl": "\n".join(json.dumps(r | {"note": r["item"] % 2 or "x"}) for r in RECORDS),
    "array.json": json.dumps(RECORDS, indent=1),
    "recbole.inter": "item_id:token\tuser_id:token\trating:float\n" + lines("{item}\t{user}\t1"),
    "plays.csv": "user_id,timestamp,artist_id\n" + lines("{user},{time},{item}"),
    "table.csv": "id,account_id,thing\n" + lines("{n},{user},{item}"),
    "r.txt": '"user" "item"\n' + lines('"{n}" {user} {item}'),
    "joined.csv": csv(PAIRS[:100]) + "\ufeff" + csv(PAIRS[100:]),
    "sizes.mtx": "%%MatrixMarket matrix coordinate real general\n%\n50 40 240\n"
    + lines("{user} {item} {rating}"),
    "sheet.ods": workbook([], SHEET),
    "frame.feather": feather(LOG),
    "index.parquet": LOG.set_index("user").to_parquet(),
    "shuffled.parquet": PAIRS.set_axis(["a", "b"], axis=1).sample(frac=1).to_parquet(),
    "frame": LOG.set_index("user"),
    "two levels": LOG.set_index(["item", "user"]),
    "counts.tsv": lines("{user}\t{item}\t{n}7", LOG.sort_values("user")),
}


@pytest.mark.parametrize("name", READABLE)
def test_an_export_reads_as_the_clean_file(read, name):
    assert found(read(READABLE[name], name)) == pairs_of(LOG)


@pytest.mark.parametrize("by", [None, ["user"], ["rating"]], ids=str)
def test_a_folder_of_parquet_parts(read, tmp_path, by):
    for part in (LOG[:100], LOG[100:]):
        parquet.write_to_dataset(pa.table(part.reset_index(drop=True)), tmp_path / "parts", by)
    (tmp_path / "parts" / "_SUCCESS").touch()
    assert found(read(tmp_path / "parts")) == pairs_of(LOG)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-32"])
def test_another_encoding_is_read_once_it_is_named(read, encoding):
    log = PAIRS.assign(user="é" + PAIRS.user.astype(str))
    with pytest.raises(RapidsrecError, match=r"log.csv, line \d: this is not utf-8 .* --encoding"):
        read(csv(log).encode(encoding))
    assert found(read(csv(log).encode(encoding), encoding=encoding)) == pairs_of(log)


@pytest.mark.parametrize("mark", ["", "\\N", "NULL", "NA", "nan", None])
@pytest.mark.parametrize("order", [["user", "item"], ["item", "user"]], ids=str)
def test_rows_with_no_user_are_skipped_and_counted(read, caplog, mark, order):
    is_guest = LOG.index % 4 == 0
    log = LOG.assign(user=LOG.user.astype(float if mark is None else str).mask(is_guest, mark))
    assert found(read(log[order] if mark is None else csv(log[order]))) == pairs_of(LOG[~is_guest])
    assert "skipped 60 of 240 rows with no user id" in caplog.text


def test_a_name_that_could_mean_missing_is_kept_among_other_names(read):
    assert found(read("user,item\nnan,x\nbo,NA\n")) == {("nan", "x"), ("bo", "NA")}


def test_returns_are_skipped_and_counted(read, caplog):
    log = LOG.assign(rating=LOG.rating.mask(LOG.index % 40 == 7, -1))
    assert found(read(csv(log), weight_column="rating")) == pairs_of(log[log.rating > 0])
    assert "skipped 6 of 240 rows with a negative weight" in caplog.text


@pytest.mark.parametrize(
    ("texts", "decimal", "values"),
    [
        (["1,5", "2", "1.234,25"], None, [1.5, 2, 1234.25]),
        (["1,234.5", "2"], None, [1234.5, 2]),
        (["0,125", "1,250"], None, [0.125, 1.25]),
        (["1,250", "3"], ",", [1.25, 3]),
        (["1,250", "3"], ".", [1250, 3]),
        (["1.250", "3"], ",", [1250, 3]),
    ],
)
def test_decimal_marks(read, texts, decimal, values):
    rows = "".join(f"u{n};i;{text}\n" for n, text in enumerate(texts))
    assert read(rows, weight_column=3, decimal=decimal).events.weights.tolist() == values


@pytest.mark.parametrize(
    ("form", "order"),
    [
        ("%d/%m/%Y %H:%M", None),
        ("%m/%d/%Y %I:%M:%S %p", None),
        ("%d.%m.%Y %H:%M", None),
        ("%Y/%m/%d %H:%M", None),
        ("%d %b %Y %H:%M", None),
        ("%Y-%m-%dT%H:%M:%SZ", None),
        ("%d-%m-%y %H:%M", "dmy"),
    ],
)
def test_dates_give_the_same_times(read, form, order):
    data = read(csv(DATED, date_format=form), time_column="time", date_order=order)
    assert data.events.times.tolist() == sorted(LOG.time)


EARLY = csv(DATED[DATED.time.dt.day <= 12], date_format="%d/%m/%Y")
LONG = PAIRS.assign(user=PAIRS.user + 7 * 10**16).astype({"user": float})
DOUBTFUL = [
    (lines("{user},{time},{item}"), {}, "column 2 looks like times. Pass --user-column"),
    (lines("{n},{user},{item}"), {}, "column 1 looks like row numbers"),
    (lines("{user},{rating},{item}"), {}, "column 2 looks like ratings"),
    (csv(DATED[["user", "time"]], header=False), {}, "column 2 looks like dates"),
    ("user,session,artist\n" + lines("{user},s{n},{item}"), {}, "several could be. Pass --item-c"),
    (LOG.set_index("user").rename_axis(None), {}, "holds the user: none is named so"),
    (csv(HISTORIES.str.join("\t"), index=True, header=False).replace(",", "\t"), {}, "adjacency"),
    (csv(HISTORIES.str.join(" "), index=True, header=False), {}, "looks like lists"),
    (lines("{user},{time},{rating}"), {}, "column 2 looks like times"),
    (
        LOG.set_index("user")[["item", "rating"]].set_axis(["a", "b"], axis=1).rename_axis(None),
        {},
        "looks like ratings",
    ),
    (csv(HISTORIES.map(lambda items: " ".join(items)), index=True), {}, "it holds lists"),
    (lines("[{user}, {item}]"), {}, "column 1 looks like lists"),
    (csv(PAIRS).encode("utf-16")[:-1], {"encoding": "utf-16"}, "Name its encoding"),
    (LONG, {}, "row 1: user id .* has lost digits"),
    (csv(LONG), {}, "line 2: user id .* has lost digits"),
    (PAIRS.astype(np.float32) * 2**22, {}, "has lost digits"),
    (EARLY, {"time_column": "time"}, "two ways: pass --date-order dmy or --date-order mdy"),
    (EARLY + "1,1,1,31/02/2020", {"time_column": "time"}, "'31/02/2020' is not a date"),
    ("a;b;1,250\nc;d;3\n", {"weight_column": 3}, "line 1: .* two ways: pass --decimal"),
    ('{"user": 1, "item": 2}\n\n{"user": 1,\n', {}, "line 3: this is not JSON"),
    (
        workbook(SHEET, SHEET),
        {"name": "two.ods"},
        "expected one sheet with cells, found 's0', 's1'",
    ),
    (b"user,item\n", {"name": "text.xlsx"}, "not a workbook"),
    ("%%MatrixMarket matrix coordinate real general\n9 9 99999999999\n", {}, "fewer entries"),
]


@pytest.mark.parametrize(("content", "options", "message"), DOUBTFUL, ids=range(len(DOUBTFUL)))
def test_doubt_is_refused(read, content, options, message):
    with pytest.raises(RapidsrecError, match=message):
        read(content, **options)


def test_a_refusal_shows_the_first_rows_and_its_option_settles_it(read, caplog):
    rows = lines("{user},{time},{item}")
    with pytest.raises(RapidsrecError, match=f"begins:\n  '{LOG.user[0]}', '{LOG.time[0]}'"):
        read(rows)
    assert found(read(rows, item_column=3)) == pairs_of(LOG)
    read(LOG)
    assert "interactions: 4 columns; user is 'user', item is 'item'" in caplog.text


@pytest.mark.parametrize("rest", ["{{}}", "{{'a': {rating}, 'b': 1}}", "{rating} {time}"])
def test_an_edge_list_may_have_more_columns(cpu, tmp_path, rest):
    graphs = []
    for pattern in ("u{user},i{item}", "u{user} i{item} " + rest):
        (path := tmp_path / "edges.txt").write_text(lines(pattern))
        graphs.append(read_edges(path, context_on(cpu)))
    assert graphs[0].ids == graphs[1].ids
    np.testing.assert_array_equal(graphs[0].graph.keys, graphs[1].graph.keys)


def test_each_edge_type_of_hetero_data_is_used_or_refused(read):
    graph, ends = HeteroData(), torch.tensor([[0, 1], [1, 2]])
    graph["user"].num_nodes, graph["item"].num_nodes = 3, 3
    graph["user", "likes", "item"].edge_index = ends
    graph["item", "cites", "item"].edge_index = ends
    graph["item", "follows", "item"].edge_index = ends[:, :1]
    data = read(ToUndirected(merge=False)(graph))
    assert {name: each.edges.nnz for name, each in data.relations.items()} == {
        "item_cites": 2,
        "item_follows": 1,
    }
    for second in (("user", "dislikes", "item"), ("item", "made_by", "user")):
        (both := graph.clone())[second].edge_index = torch.tensor([[2], [0]])
        with pytest.raises(RapidsrecError, match=f"'likes' and '{second[1]}' both join"):
            read(both)
