"""Check this machine: the driver, the devices, the packages, and every engine that it can run."""

import platform
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rapidsrec.backend import Backend, choose_backend, to_host
from rapidsrec.engines import choose_engine
from rapidsrec.engines.builtin import Engine
from rapidsrec.engines.conformance import CHECKS, Nonconformity
from rapidsrec.errors import DeviceError, RapidsrecError
from rapidsrec.memory import GIB, free_host_bytes
from rapidsrec.ops.tables import pair_dots
from rapidsrec.stack.trees import require_device
from rapidsrec.versions import PACKAGES, installed_versions

CUDA_13_DRIVER = 580
REMEDIES = {
    ("builtin", "cpu"): ".",
    ("builtin", "cuda"): '".[cuda]"; meanwhile use --device cpu',
    ("rapids", "cuda"): '".[rapids]"; meanwhile use --engine builtin',
}
OPTIONAL = {"distributed": "dask", "lightgbm": "lightgbm", "torch-geometric": "encoders"}


def _gpus() -> tuple[list[str], list[str]]:
    """A line per GPU, and advice."""
    if not shutil.which("nvidia-smi"):
        return [], ["no NVIDIA driver was found. For a GPU, install one; in Docker, add --gpus all"]
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    result = subprocess.run(query, capture_output=True, text=True, timeout=60, check=False)
    if result.returncode:
        printed = (result.stdout + result.stderr).strip()
        return [], [f"nvidia-smi fails; reinstall the driver: {printed}"]
    rows = [line.rsplit(", ", 2) for line in result.stdout.splitlines()]
    old = any(int(driver.split(".")[0]) < CUDA_13_DRIVER for *_, driver in rows)
    advice = [f"CUDA 13 needs a driver of version {CUDA_13_DRIVER} or later; update it"] * old
    return [f"{name}, {memory}, driver {driver}" for name, memory, driver in rows], advice


def _dense_kernel(backend: Backend) -> None:
    nodes = backend.xp.arange(2, dtype=np.int32)
    dots = pair_dots(backend.table(1, 2, 32) + 1, nodes, nodes)
    if to_host(dots).tolist() != [32, 32]:
        raise Nonconformity("wrong dot products")


def _attempt(engine: Engine, name: str, check: Callable[[], None]) -> dict[str, Any]:
    engine.ran.clear()
    started, fault = time.perf_counter(), None
    try:
        check()
    except Exception as error:  # whatever a library raises is the finding
        own = isinstance(error, Nonconformity | RapidsrecError)
        fault = str(error) if own else f"{type(error).__name__}: {error}"
    where = {"device": engine.backend.name, "engine": engine.name, "ran_on": " + ".join(engine.ran)}
    return {"check": name, "fault": fault, "seconds": time.perf_counter() - started} | where


def _lines(found: dict[str, Any]) -> list[str]:
    lines = [f"Python {found['python']}; {found['free_host_gib']:.1f} GiB of memory free"]
    lines += [f"GPU {number}: {gpu}" for number, gpu in enumerate(found["gpus"])]
    lines += [f"device: {found['device']}", ""]
    lines += [f"{name:<18}{found['versions'].get(name, 'not installed')}" for name in PACKAGES]
    lines.append("")
    for check in found["checks"]:
        verdict = "ok" if check["fault"] is None else f"FAILED: {check['fault']}"
        lines.append(f"{check['engine']:<9}{check['check']:<28}{check['ran_on']:<14}{verdict}")
    return [*lines, "", *(f"- {advice}" for advice in found["advice"])]


def doctor(*, device: str = "auto", engine: str = "auto", quiet: bool = False) -> dict[str, Any]:
    """Print and return the findings: not "ok" if a check fails or a named choice cannot run."""
    (gpus, advice), ok = _gpus(), True
    try:
        backend, described = choose_backend(device)
    except DeviceError as error:
        backend, described, ok = *choose_backend("cpu"), False
        advice.append(str(error))
    engines = [Engine(backend)]
    try:
        chosen, why = choose_engine(engine, backend)
        engines += [chosen] * (chosen.name != "builtin")
        advice += why.split(", because ", 1)[1:]
    except DeviceError as error:
        advice, ok = [*advice, str(error)], False
    checks = [
        _attempt(engines[0], "XGBoost", partial(require_device, backend.name)),
        _attempt(engines[0], "dense kernels", partial(_dense_kernel, backend)),
        *(
            _attempt(each, k, partial(check, each))
            for each in engines
            for k, check in CHECKS.items()
        ),
    ]
    failed = dict.fromkeys((check["engine"], check["device"]) for check in checks if check["fault"])
    advice += [f"in a new environment, pip install {REMEDIES[where]}" for where in failed]
    versions = installed_versions()
    for package, extra in OPTIONAL.items():
        advice += [f'optional: pip install ".[{extra}]" adds {package}'] * (package not in versions)
    found = {
        "ok": ok and not any(check["fault"] for check in checks),
        "python": platform.python_version(),
        "free_host_gib": free_host_bytes() / GIB,
        "gpus": gpus,
        "device": described,
        "versions": versions,
        "checks": checks,
        "advice": advice,
    }
    if not quiet:
        print("\n".join(_lines(found)))
    return found
