"""Every test that takes `backend` runs on the CPU, and on a GPU or else a simulated one."""

import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import settings

HAS_GPU = torch.cuda.is_available()
SIMULATION = {"NUMBA_ENABLE_CUDASIM": "1", "TRITON_INTERPRET": "1"}
if not HAS_GPU:
    os.environ.update(SIMULATION)  # read when Numba and Triton are imported

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")

QUICK_RECIPE = Path(__file__).with_name("quick.toml")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def cpu():
    from rapidsrec.backend import choose_backend

    return choose_backend("cpu")[0]


@pytest.fixture(scope="session")
def cuda():
    from rapidsrec import backend

    if HAS_GPU:
        yield backend.choose_backend("cuda")[0]
        return
    from tests.simulated_cuda import simulate

    with pytest.MonkeyPatch.context() as patch:
        yield simulate(patch)


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def backend(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    from rapidsrec.data.generate import generate_course

    folder = tmp_path_factory.mktemp("generated") / "course"
    generate_course(folder, users=120, items=400, reads=3000, seed=1)
    return folder


@pytest.fixture
def folder(generated, tmp_path):
    """A copy of the generated course that a test may change."""
    return Path(shutil.copytree(generated, tmp_path / "course"))
