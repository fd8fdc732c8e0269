"""What a machine needs for the CUDA path, and the remedy for each thing that it lacks.

`make` runs this file before it installs anything, so it uses only the standard library.
"""

import runpy
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

CUDA_13_DRIVER = 580
OLDEST_ARCHITECTURE = 75
UPDATE_DRIVER = f"update the NVIDIA driver to version {CUDA_13_DRIVER} or later"
INSTALL_EXTRA = 'install the `cuda` extra: pip install -c constraints.txt ".[cuda]"'


class Card(NamedTuple):
    name: str
    memory: str
    driver: str
    capability: str  # such as "9.0"


def why_too_old(name: str, architecture: int) -> str | None:
    if architecture >= OLDEST_ARCHITECTURE:
        return None
    needed = f"CUDA 13 needs sm_{OLDEST_ARCHITECTURE} or later: a T4, an RTX 20 or a newer card"
    return f"the {name} is sm_{architecture}, and {needed}"


def survey() -> tuple[list[Card], list[str]]:
    """By nvidia-smi: the cards, and why none of them can be used, if that is so."""
    if not shutil.which("nvidia-smi"):
        return [], ["no NVIDIA driver was found. For a GPU, install one; in Docker, add --gpus all"]
    query = "--query-gpu=name,memory.total,driver_version,compute_cap"
    command = ["nvidia-smi", query, "--format=csv,noheader"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    if result.returncode:  # as it also does if the driver is too old to know `compute_cap`
        return [], [
            f"nvidia-smi fails ({(result.stdout + result.stderr).strip()}); {UPDATE_DRIVER}"
        ]
    cards = [Card(*line.rsplit(", ", 3)) for line in result.stdout.splitlines()]
    old = [why_too_old(card.name, int(card.capability.replace(".", ""))) for card in cards]
    if all(old):
        return cards, list(dict.fromkeys(filter(None, old)))
    if int(cards[0].driver.partition(".")[0]) < CUDA_13_DRIVER:
        return cards, [f"the driver {cards[0].driver} is too old for CUDA 13; {UPDATE_DRIVER}"]
    return cards, []


def torch_cuda_version() -> str | None:
    """The CUDA that PyTorch was built for, found without the seconds that importing it takes."""
    spec = find_spec("torch")
    return runpy.run_path(str(Path(str(spec and spec.origin)).with_name("version.py")))["cuda"]


def card_name() -> str:
    """Of CuPy's current device."""
    from cupy.cuda import runtime

    return runtime.getDeviceProperties(runtime.getDevice())["name"].decode()


def why_unusable() -> str | None:
    """Why this process cannot use a GPU."""
    try:
        import cupy

        driver = cupy.cuda.runtime.driverGetVersion()
        if 0 < driver < 13_000:
            return f"the driver is for CUDA {driver // 1000}.{driver % 1000 // 10}; {UPDATE_DRIVER}"
        cupy.cuda.runtime.getDeviceCount()
    except ImportError as error:
        return f"CuPy does not import ({error}); with a GPU, {INSTALL_EXTRA}"
    except RuntimeError as error:
        return f"no CUDA GPU was found ({str(error).partition(':')[0]})"
    if too_old := why_too_old(card_name(), int(cupy.cuda.Device().compute_capability)):
        return too_old
    if torch_cuda_version() is None:
        return "this build of PyTorch cannot use a GPU; install a CUDA 13 build of it"
    if absent := [name for name in ("numba_cuda", "triton") if find_spec(name) is None]:
        return f"{' and '.join(absent)} cannot be found; {INSTALL_EXTRA}"
    return None


if __name__ == "__main__" and (obstacles := survey()[1]):
    sys.exit(f"rapidsrec: {'; '.join(obstacles)}.\nTo use the CPU, add GPU= as in: make run GPU=")
