"""A CUDA emulator for x86-64: real CuPy, and our real kernels, on a machine with no GPU.

It takes the place of `libcuda`. Each kernel's PTX is translated to C (`ptx`, `instructions`) and
compiled with gcc. A block's threads run as fibers, with barriers and shuffles (`threads.c`), and
every access is checked against its allocation (`memory.c`).

Blocks run one after another, so it shows nothing about speed, memory ordering or races between
blocks. Closed libraries have stand-ins (`libraries`).

    python -m pytest --emulate forward      # the tests that need a GPU
    python -m tests.emulator -m rapidsrec run DIR --out OUT --device cuda
"""


def start(reverse: bool = False) -> None:
    """Call this before CuPy is imported. With `reverse`, the last thread and block run first."""
    from tests.emulator import driver

    driver.install()
    driver.reverse_order().value = reverse

    from tests.emulator import libraries

    libraries.install()
