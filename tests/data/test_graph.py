"""The union of all kinds of edge."""

import numpy as np
import pytest

from rapidsrec.ops.backend import to_host
from tests.graphs import Toy, dense


@pytest.mark.parametrize("choice", ["full", "ap_only", "ap_aa", "ap_pp"])
def test_union_graph(backend, choice):
    toy = Toy(backend)
    coauthors = toy.S * (choice in ("full", "ap_aa"))
    citations = np.maximum(toy.C, toy.C.T) * (choice in ("full", "ap_pp"))
    expected = np.block([[coauthors, 3 * toy.R], [3 * toy.R.T, citations]])
    union = toy.graph.union(choice, 3.0)
    np.testing.assert_array_equal(dense(union), expected)
    np.testing.assert_array_equal(to_host(union.indices), np.nonzero(expected)[1])
