"""RAPIDSREC_DATA names a folder of the real sets, laid out as in docs/benchmarks.md."""

import os
from pathlib import Path

import pytest

import rapidsrec


@pytest.mark.skipif("RAPIDSREC_DATA" not in os.environ, reason="RAPIDSREC_DATA is not set")
@pytest.mark.parametrize(("recipe", "floor"), [("classic", 0.925), ("fast", 0.928)])
def test_f1_on_citeulike(tmp_path, recipe, floor):
    data = Path(os.environ["RAPIDSREC_DATA"])
    rapidsrec.run(data / "citeulike-t", tmp_path, recipe=recipe, share=0.5, cache=False)
    assert rapidsrec.evaluate(tmp_path, data / "citeulike-t.labels.txt")["f1"] >= floor
