"""Installed outside the checkout, the package runs the main job. Dependencies are borrowed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import QUICK_RECIPE

ROOT = Path(__file__).parent.parent


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs(generated, tmp_path, source):
    copy, site = tmp_path / "copy", tmp_path / "site"
    for name in ("rapidsrec", "kernels"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, copy)
        (package,) = tmp_path.glob("*.whl")
    else:
        git = ("git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
            call(*git, *step)
        package = f"git+{copy.as_uri()}"
    pip = (sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation")
    call(*pip, "--target", site, package)

    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    probe = (
        "import rapidsrec.recipes.recipe as r, rapidsrec_kernels.cuda as k;"
        "r.load_recipe('classic'); print(r.__file__, k.__file__, sep='\\n')"
    )
    locations = call(sys.executable, "-c", probe, **elsewhere).splitlines()
    assert [Path(location).is_relative_to(site) for location in locations] == [True, True]
    command = site / "bin" / "rapidsrec"
    call(command, "run", generated, "--out", "out", "--recipe", QUICK_RECIPE, **elsewhere)
    assert (tmp_path / "out" / "submission.csv").read_text().startswith("Index,Predicted\n0,")
