"""Compute kernels, installed as `rapidsrec_kernels`.

`portable` holds bodies that both devices compile. `cpu` and `cuda` each export the same names:
a launcher for those bodies, and the dense kernels that need a device's own vector layout.
"""

from pathlib import Path
from typing import Any

import xxhash

type Array = Any  # a NumPy or CuPy array, or a kernel's view of one
type Scalar = Any  # a number of a fixed width, inside a kernel

# Dense rows are padded with zeros to a multiple of this many floats.
ROW_MULTIPLE = 32
# The widest skip-gram window on either side of a token.
MAX_WINDOW = 128


def source_digest(package_file: str) -> str:
    """Hash the Python source of the package whose `__init__` is `package_file`."""
    files = sorted(Path(package_file).parent.rglob("*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(file.read_bytes() for file in files))


SOURCE_DIGEST = source_digest(__file__)
