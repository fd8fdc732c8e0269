"""Check this machine: the driver, the devices, the packages, and every engine that it can run."""

import platform
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rapidsrec.api.keywords import Device, EngineName, JsonObject, public
from rapidsrec.diagnostics.conformance import Nonconformity
from rapidsrec.engines import Engine, builtin_engine, choose_engine
from rapidsrec.engines.credits import crediting
from rapidsrec.errors import DeviceError, RapidsrecError
from rapidsrec.ops import gpu
from rapidsrec.ops.backend import choose_backend
from rapidsrec.ops.memory import GIB, free_host_bytes
from rapidsrec.ranking.trees import require_device
from rapidsrec.runtime.messages import log
from rapidsrec.runtime.self_check import all_checks
from rapidsrec.runtime.versions import PACKAGES, installed_versions

REMEDIES = {
    ("builtin", "cpu"): ".",
    ("builtin", "cuda"): '-c constraints.txt ".[cuda]"; meanwhile use --device cpu',
    ("rapids", "cuda"): '-c constraints.txt ".[rapids]"; meanwhile use --engine builtin',
}
OPTIONAL = {"distributed": "dask", "lightgbm": "lightgbm", "torch-geometric": "encoders"}


def _attempt(engine: Engine, name: str, check: Callable[[], None]) -> dict[str, Any]:
    started, fault = time.perf_counter(), None
    try:
        with crediting() as libraries:
            check()
    except Exception as error:  # whatever a library raises is the finding
        own = isinstance(error, Nonconformity | RapidsrecError)
        fault = str(error) if own else f"{type(error).__name__}: {error}"
    where = {"device": engine.backend.name, "engine": engine.name, "ran_on": " + ".join(libraries)}
    return {"check": name, "fault": fault, "seconds": time.perf_counter() - started} | where


def doctor_text(found: JsonObject) -> str:
    lines = [f"Python {found['python']}; {found['free_host_gib']:.1f} GiB of memory free"]
    lines += [f"GPU {number}: {card}" for number, card in enumerate(found["gpus"])]
    lines += [f"device: {found['device']}", ""]
    lines += [f"{name:<18}{found['versions'].get(name, 'not installed')}" for name in PACKAGES]
    lines.append("")
    for check in found["checks"]:
        verdict = "ok" if check["fault"] is None else f"FAILED: {check['fault']}"
        lines.append(f"{check['engine']:<9}{check['check']:<28}{check['ran_on']:<14}{verdict}")
    return "\n".join([*lines, "", *(f"- {advice}" for advice in found["advice"])])


@public
def doctor(
    *, device: Device = "auto", engine: EngineName = "auto", quiet: bool = False
) -> JsonObject:
    """Check the driver, the packages, and the answers of every engine that this machine can run.

    Args:
        device: "cpu", "cuda", or "auto" for a GPU if one is usable.
        engine: "builtin", "rapids", or "auto" for RAPIDS if it is usable.
        quiet: Do not show the findings.

    Returns:
        The findings. "ok" is false if a check fails or a named choice cannot run, and "advice"
        then says what to do.

    Example:
        >>> rapidsrec.doctor(device="cpu", quiet=True)["ok"]
        True
    """
    (cards, advice), ok = gpu.survey(), True
    try:
        backend, described = choose_backend(device)
    except DeviceError as error:
        backend, described, ok = *choose_backend("cpu"), False
        advice.append(str(error))
    engines = [builtin_engine(backend)]
    try:
        chosen, why = choose_engine(engine, backend)
        engines += [chosen] * (chosen.name != "builtin")
        advice += why.split(", because ", 1)[1:]
    except DeviceError as error:
        advice, ok = [*advice, str(error)], False
    checks = [
        _attempt(engines[0], "XGBoost", partial(require_device, backend.name)),
        *(
            _attempt(each, k, partial(check, each))
            for each in engines
            for k, check in all_checks().items()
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
        "gpus": [f"{card.name}, {card.memory}, driver {card.driver}" for card in cards],
        "device": described,
        "versions": versions,
        "checks": checks,
        "advice": advice,
    }
    log(doctor_text(found), quiet=quiet)
    return found
