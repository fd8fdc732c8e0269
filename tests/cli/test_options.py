"""The command line itself."""

import subprocess
import sys


def in_python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def test_help_imports_no_heavy_library():
    script = "import sys, rapidsrec.cli as c; c._parser().format_help(); print(*sys.modules)"
    assert not {"numpy", "numba", "torch", "pyarrow"} & set(in_python(script).stdout.split())
