"""Before a GPU's first job, check its answers. A pass is remembered for that install and card."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

import xxhash

from rapidsrec.engines import Engine
from rapidsrec.errors import DeviceError
from rapidsrec.ops import gpu
from rapidsrec.runtime.cache import code_digest
from rapidsrec.runtime.versions import installed_versions


def all_checks() -> dict[str, Callable[[Engine], None]]:
    """Imported late, since most jobs run none."""
    from rapidsrec.diagnostics.conformance import CHECKS
    from rapidsrec.diagnostics.kernel_checks import KERNEL_CHECKS

    return KERNEL_CHECKS | CHECKS


@cache
def _record_name(engine: str, device: int) -> str:
    from cupy.cuda.runtime import driverGetVersion, getDeviceProperties

    card = gpu.card_name(), repr(getDeviceProperties(device)["uuid"]), driverGetVersion()
    about = json.dumps([engine, card, code_digest(), installed_versions()])
    return f"passed-{xxhash.xxh3_128_hexdigest(about.encode())}"


def _record(engine: Engine) -> Path:
    from rapidsrec_kernels.cuda.binaries import cache_folder

    return cache_folder() / _record_name(engine.name, engine.backend.xp.cuda.Device().id)


def check_once(engine: Engine, log: Callable[[str], object]) -> None:
    if not engine.backend.on_gpu or (record := _record(engine)).exists():
        return
    log("checking this GPU's answers, as this is its first job with this install")
    for name, check in all_checks().items():
        try:
            check(engine)
        except MemoryError:
            raise
        except Exception as error:  # whatever a library raises is the finding
            other = "--device cpu" if engine.name == "builtin" else "--engine builtin"
            raise DeviceError(
                f"the {gpu.card_name()} failed the self-check '{name}' with the {engine.name} "
                f"engine: {error}. Run `rapidsrec doctor`, and use {other} meanwhile"
            ) from error
    record.parent.mkdir(parents=True, exist_ok=True)
    record.touch()
