"""The command line itself."""

import subprocess
import sys

from rapidsrec.io import course


def in_python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def test_help_imports_no_heavy_library():
    script = "import sys, rapidsrec.cli as c; c._parser().format_help(); print(*sys.modules)"
    assert not {"numpy", "numba", "torch", "pyarrow"} & set(in_python(script).stdout.split())


def test_the_generator_runs_as_a_module(tmp_path):
    command = [sys.executable, "-m", "rapidsrec.data.generate", tmp_path / "new", "--users", "30"]
    subprocess.run(command, check=True)
    assert {path.name for path in (tmp_path / "new").iterdir()} == set(course.FILES)
