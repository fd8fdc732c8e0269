"""RAPIDSREC_DATA names a folder of the real sets, laid out as in docs/benchmarks.md."""

import os
from pathlib import Path

import pytest

import rapidsrec


@pytest.mark.skipif("RAPIDSREC_DATA" not in os.environ, reason="RAPIDSREC_DATA is not set")
def test_classic_reaches_its_f1_on_citeulike(tmp_path):
    data = Path(os.environ["RAPIDSREC_DATA"])
    rapidsrec.run(data / "citeulike-t", tmp_path, cache=False)
    assert rapidsrec.evaluate(tmp_path, data / "citeulike-t.labels.txt")["f1"] >= 0.925
