"""Every engine against the conformance suite, and `doctor`, which runs it."""

from dataclasses import replace

import numpy as np
import pytest

import rapidsrec
from rapidsrec.cli import main
from rapidsrec.diagnostics.conformance import CHECKS, Nonconformity
from rapidsrec.engines import builtin_engine, rapids_engine
from rapidsrec.engines.estimators import Estimators
from rapidsrec.engines.rapids import why_no_rapids
from rapidsrec.engines.sampling import Sampler
from rapidsrec.runtime.self_check import all_checks


@pytest.mark.parametrize("name", CHECKS)
def test_the_builtin_engine_conforms(backend, name):
    CHECKS[name](builtin_engine(backend))


@pytest.mark.hardware
@pytest.mark.parametrize("name", CHECKS)
def test_rapids_conforms(cuda, name):
    if obstacle := why_no_rapids():
        pytest.skip(obstacle)
    CHECKS[name](rapids_engine(cuda))


class IgnoresWeights(Sampler):
    def walks(self, graph, starts, length, seed, *, weighted=False, p=1.0, q=1.0):
        return super().walks(graph, starts, length, seed, p=p, q=q)


def test_the_suite_fails_an_engine_that_ignores_weights(cpu):
    with pytest.raises(Nonconformity, match="wrong probabilities"):
        CHECKS["Node2Vec on weights"](replace(builtin_engine(cpu), sampler=IgnoresWeights(cpu)))


def test_doctor(capsys, caplog, monkeypatch):
    assert main(["doctor", "--device", "cpu"]) == 0
    printed = capsys.readouterr().out
    assert np.__version__ in printed and printed.count(" ok\n") == len(all_checks()) + 1
    assert main(["doctor", "--device", "cpu", "--engine", "rapids"]) == 1
    monkeypatch.setattr(Estimators, "calibration", lambda *_: (1, 0))
    found = rapidsrec.doctor(device="cpu")
    assert not found["ok"] and "FAILED: the wrong line" in caplog.text
    assert any("in a new environment" in advice for advice in found["advice"])
