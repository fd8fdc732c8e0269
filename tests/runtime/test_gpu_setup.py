"""A machine that cannot run the CUDA path, or runs it wrongly, is told so before any work."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from rapidsrec.cli import main
from rapidsrec.diagnostics.kernel_checks import KERNEL_CHECKS
from rapidsrec.engines import builtin_engine
from rapidsrec.errors import DeviceError
from rapidsrec.ops import gpu
from rapidsrec.ops.backend import choose_backend
from rapidsrec.runtime import self_check

ROOT = Path(__file__).parents[2]


@pytest.fixture
def with_cards(tmp_path, monkeypatch):
    def install(*cards):
        (script := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{chr(10).join(cards)}'\n")
        script.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    return install


@pytest.mark.parametrize(
    ("cards", "obstacle"),
    [
        (["NVIDIA H100, 81559 MiB, 580.65.06, 9.0"], None),
        (["GTX 1080, 8192 MiB, 580.65, 6.1", "RTX 5090, 32607 MiB, 580.65, 12.0"], None),
        (["NVIDIA A100, 40960 MiB, 570.86.10, 8.0"], "update the NVIDIA driver to version 580"),
        (["Tesla V100, 16384 MiB, 535.1, 7.0"], "Tesla V100 is sm_70, and CUDA 13 needs sm_75"),
    ],
)
def test_make_looks_at_the_driver_and_card_before_it_installs(
    with_cards, tmp_path, cards, obstacle
):
    with_cards(*cards)
    command = ["make", "install", "--always-make", "--no-print-directory", "GPU=1"]
    planned = subprocess.check_output([*command, "--dry-run"], cwd=ROOT, text=True).splitlines()
    assert "rapidsrec/ops/gpu.py" in planned[0] and "warm-up" in planned[-2]
    result = subprocess.run(planned[0], shell=True, cwd=ROOT, capture_output=True, text=True)
    assert bool(result.returncode) == bool(obstacle)
    assert obstacle is None or (obstacle in result.stderr and "make run GPU=" in result.stderr)


@pytest.mark.parametrize(
    ("name", "stand_in", "advice"),
    [
        ("runtime.driverGetVersion", lambda: 12080, "is for CUDA 12.8; update the NVIDIA driver"),
        ("Device", lambda: SimpleNamespace(compute_capability="70"), "is sm_70, and CUDA 13 needs"),
    ],
)
def test_a_job_names_an_old_driver_or_card(cuda, monkeypatch, name, stand_in, advice):
    monkeypatch.setattr(f"cupy.cuda.{name}", stand_in)
    assert advice in choose_backend("auto")[1]
    with pytest.raises(DeviceError, match=advice):
        choose_backend("cuda")


def test_pytorchs_cuda_version_is_read_without_importing_it():
    import torch

    assert gpu.torch_cuda_version() == torch.version.cuda


@pytest.mark.parametrize("name", KERNEL_CHECKS)
def test_the_kernel_checks_pass(backend, name):
    KERNEL_CHECKS[name](builtin_engine(backend))


def test_a_wrong_answer_stops_the_first_job_and_a_pass_is_remembered(
    cuda, generated, tmp_path, monkeypatch, capsys
):
    runs = []
    checks = {"table products": KERNEL_CHECKS["table products"], "counted": runs.append}
    monkeypatch.setattr(self_check, "all_checks", lambda: checks)
    monkeypatch.setattr(self_check, "_record", lambda engine: tmp_path / "record")
    with monkeypatch.context() as broken:
        broken.setattr(cuda.kernels, "pair_dots", lambda *arguments: None)
        words = ["run", str(generated), "--out", str(tmp_path / "out"), "--engine", "builtin"]
        assert main(words) == 1
    assert "failed the self-check 'table products'" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
    for _ in range(2):
        self_check.check_once(builtin_engine(cuda), print)
    assert len(runs) == 1


def test_another_install_or_engine_is_checked_again(cuda, monkeypatch):
    name = self_check._record_name.__wrapped__
    names = {name("builtin", 0), name("builtin", 0), name("rapids", 0)}
    monkeypatch.setattr(self_check, "installed_versions", lambda: {"cupy": "99"})
    assert len(names | {name("builtin", 0)}) == 3


def test_workers_keep_cupys_pool(cuda):
    from rapidsrec.runtime import workers
    from rapidsrec.runtime.cache import code_digest

    def allocator(context):
        return {
            "is_pooled": cuda.xp.cuda.get_allocator() == cuda.xp.get_default_memory_pool().malloc
        }

    def as_cudf_leaves_it(size):
        return cuda.xp.cuda.MemoryPointer(cuda.xp.cuda.Memory(size), 0)

    with cuda.xp.cuda.using_allocator(as_cudf_leaves_it):
        packed = workers._work((code_digest(), "cuda", "builtin", 0), allocator)
        assert cuda.xp.cuda.get_allocator() is as_cudf_leaves_it
    assert workers.pickle.loads(packed)[0] == {"is_pooled": True}


def test_warm_up_runs_every_kind_of_job(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert main(["warm-up", "--device", "cpu"]) == 0
    assert capsys.readouterr().err.count("compiling for") == 4 and not list(tmp_path.iterdir())
