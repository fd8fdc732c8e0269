"""Times that are used, or skipped, with no `--time-column`."""

import pandas
import pytest

from rapidsrec import RapidsrecError
from rapidsrec.io.layout import Layout
from rapidsrec.io.sources import Inputs, read_sources
from tests.graphs import context_on


@pytest.fixture
def times(cpu, tmp_path):
    def times(header, *cells, **layout):
        rows = [f"u{n},i{n}" + f",{cell}" * (cell is not None) for n, cell in enumerate(cells)]
        (path := tmp_path / "log.csv").write_text("\n".join([f"user,item,{header}", *rows]))
        edges = read_sources(Inputs(path), context_on(cpu), Layout(**layout)).interactions
        assert len(edges) == len(cells)
        return edges.values["times"].tolist() if "times" in edges.values else None

    return times


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("timestamp", ["5", "3"], [5, 3]),
        ("timestamp:float", ["5.5", "3"], [5.5, 3]),
        ("Created At", ["1970-01-02", "1970-01-01"], [86400, 0]),
        ("InvoiceDate", ["13/01/1970", "01/01/1970"], [12 * 86400, 0]),
        ("rating,time", ["1,1700000000", "5,1600000000"], [17e8, 16e8]),
        ("date,timestamp", ["1970-01-02,7", "1970-01-01,8"], [7, 8]),
        ("order_date", ["46032", "46031"], [46032, 46031]),
        ("time", ["30", "125"], None),
        ("release_date", ["1970-01-02", "1970-01-01"], None),
        ("watch_time", ["1700000000", "1600000000"], None),
    ],
)
def test_only_what_is_plainly_the_time_of_the_event_is_used(times, header, cells, expected):
    assert times(header, *cells) == expected
    assert times(header, *cells, time_column=False) is None


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("date", ["01/02/2026", "03/04/2026"], "--date-order"),
        ("date", ["2026-01-02", "soon"], "line 3"),
        ("timestamp", ["5", ""], "line 3"),
        ("timestamp", ["5", None, "6"], "line 3"),
        ("date", ["2026-01-02", "2026-01-02"], "all are the same"),
        ("date,time", ["2026-01-02,10:00", "2026-01-03,11:00"], "'date' and 'time' could be"),
    ],
)
def test_times_in_doubt_are_skipped_with_a_message(times, caplog, header, cells, message):
    assert times(header, *cells) is None
    assert "no times are used" in caplog.text and message in caplog.text


def test_a_date_order_settles_a_column_that_was_found_and_needs_one(times):
    assert times("date", "02/01/1970", "01/01/1970", date_order="dmy") == [86400, 0]
    with pytest.raises(RapidsrecError, match="no column of times"):
        times("note", "a", "b", date_order="dmy")


def test_a_frame_of_datetimes_is_read_alike(cpu):
    when = pandas.to_datetime(["1970-01-02", "1970-01-01"])
    frame = pandas.DataFrame({"user": [1, 2], "item": [3, 4], "datetime": when})
    assert read_sources(Inputs(frame), context_on(cpu)).interactions.values["times"].tolist() == [
        86400,
        0,
    ]
