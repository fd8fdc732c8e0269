"""What can be checked of the image without building it."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
DOCKERFILE = (ROOT / "docker" / "Dockerfile").read_text()


def test_the_lock_pins_all_that_the_image_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "docker" / "requirements.lock").read_text().splitlines()
    pinned = dict(line.split("==") for line in lines)
    extras = [
        r
        for name, listed in project["optional-dependencies"].items()
        if name != "dev"
        for r in listed
    ]
    for wanted in map(Requirement, [*project["dependencies"], *extras]):
        assert (
            wanted.name == "rapidsrec" or pinned[canonicalize_name(wanted.name)] in wanted.specifier
        )
    assert not [name for name in pinned if "cu12" in name]


def test_the_image_copies_files_that_exist_and_is_not_root():
    allowed = (ROOT / "docker" / "Dockerfile.dockerignore").read_text().split()
    copied = [
        name for line in re.findall(r"^COPY (.*)", DOCKERFILE, re.M) for name in line.split()[:-1]
    ]
    assert copied and all((ROOT / name).exists() and f"!{name}" in allowed for name in copied)
    assert re.findall(r"^USER (\d+)", DOCKERFILE, re.M) == ["1000"]
    for service in yaml.safe_load((ROOT / "docker" / "compose.yaml").read_text())[
        "services"
    ].values():
        data, out, kernels = service["volumes"]
        assert (data["read_only"], out["target"], kernels) == (True, "/out", "kernels:/cache")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["install", "GPU=1"], '--editable ".[rapids]"'),
        (["install", "GPU="], '--editable "."'),
        (["docker-run", "DATA=/my data"], 'DATA="/my data"'),
        (["docker-bench"], "run --build --rm bench"),
    ],
)
def test_what_make_would_do(words, expected):
    planned = subprocess.check_output(
        ["make", "--dry-run", "--always-make", *words], cwd=ROOT, text=True
    )
    assert expected in planned and 'HOST_IDS="0' not in planned
