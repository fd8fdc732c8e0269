"""Without AVX-512 the CPU kernels use narrower vectors. Check those on any processor."""

import os
import subprocess
import sys
from pathlib import Path


def test_kernels_match_their_references_on_a_generic_processor():
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    chosen = "cpu and (matches_the_reference or table_products)"
    files = ["tests/embeddings/test_skipgram.py", "tests/ops/test_operations.py"]
    command = [sys.executable, "-m", "pytest", "-q", "-k", chosen, *files]
    root = Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, env=generic, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
