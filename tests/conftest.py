"""A test that takes `cuda` needs a GPU, or `--emulate`. One that takes `backend` runs on both."""

import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import settings

HAS_GPU = torch.cuda.is_available()

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")

QUICK_RECIPE = Path(__file__).with_name("quick.toml")


def pytest_addoption(parser):
    parser.addoption(
        "--emulate",
        choices=("forward", "reverse"),
        help="run only the tests that need a GPU, on the emulator, with threads in this order",
    )


def pytest_configure(config):
    if order := config.getoption("emulate"):
        from tests import emulator

        emulator.start(reverse=order == "reverse")


def _needs_gpu(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return "cuda" in item.fixturenames or parameters.get("backend") == "cuda"


def pytest_collection_modifyitems(config, items):
    if order := config.getoption("emulate"):
        config.hook.pytest_deselected(items=[item for item in items if not _needs_gpu(item)])
        # From opposite ends, two runs at once compile different kernels, and share them.
        items[:] = list(filter(_needs_gpu, items))[:: -1 if order == "reverse" else 1]


def pytest_runtest_setup(item):
    if item.config.getoption("emulate"):
        if item.get_closest_marker("hardware"):
            pytest.skip("needs a real GPU")
    elif _needs_gpu(item) and not HAS_GPU:
        pytest.skip("needs a GPU, or `make gpu-emulate`")


@pytest.fixture(scope="session")
def cpu():
    from rapidsrec.ops.backend import choose_backend

    return choose_backend("cpu")[0]


@pytest.fixture(scope="session")
def cuda():
    from rapidsrec.ops.backend import choose_backend

    return choose_backend("cuda")[0]


@pytest.fixture
def emulator(cuda, request):
    """The emulator's driver, for a test that reads its counters or changes its settings."""
    if not request.config.getoption("emulate"):
        pytest.skip("needs `make gpu-emulate`")
    from tests.emulator import driver

    return driver


@pytest.fixture
def stand_ins(emulator, monkeypatch):
    """For RAPIDS."""
    from tests import rapids_wheels

    if not rapids_wheels.WHEELS.is_dir():
        pytest.skip("`make gpu-emulate` downloads the RAPIDS wheels")
    return rapids_wheels.install(monkeypatch)


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def backend(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    from rapidsrec.competition.generate import generate_course

    folder = tmp_path_factory.mktemp("generated") / "course"
    generate_course(folder, users=120, items=400, reads=3000, seed=1)
    return folder


@pytest.fixture
def folder(generated, tmp_path):
    """A copy of the generated course that a test may change."""
    return Path(shutil.copytree(generated, tmp_path / "course"))
