"""What a benchmark reports, and how results are printed, stored, charted and compared."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from rapidsrec.errors import InputError
from rapidsrec.evaluation.report.svg import bars
from rapidsrec.ops.memory import GIB
from rapidsrec.runtime.files import replacing

SPEED_UP = ": speed-up"


@dataclass(frozen=True)
class Row:
    """One measured figure. `value` is None when a peer or a data set is missing."""

    name: str
    value: float | None
    at_least: float | None = None
    at_most: float | None = None
    is_result: bool = False  # a miss then means a wrong answer, and not only a missed target

    @classmethod
    def difference(cls, name: str, ours: Any, theirs: Any, allowed: float) -> "Row":
        """How far two results that should be the same are apart."""
        gap = None if theirs is None else float(np.abs(ours - theirs).max())
        return cls(f"{name}: largest difference from the peer", gap, None, allowed, is_result=True)

    @property
    def missed(self) -> bool:
        return self.value is not None and not (
            (self.at_least is None or self.value >= self.at_least)
            and (self.at_most is None or self.value <= self.at_most)
        )

    def __str__(self) -> str:
        if self.value is None:
            return f"  {self.name:<76}   missing"
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        target = "".join(f"  {sign} {bound:g}" for sign, bound in bounds if bound is not None)
        words = ("right", "WRONG") if self.is_result else ("met", "NOT MET")
        verdict = f"  {words[self.missed]}" if target else ""
        return f"  {self.name:<75} {self.value:>10.5g}{target}{verdict}"


@dataclass(frozen=True)
class Timing:
    """One of our stages. The first call, which loads or compiles kernels, is timed apart."""

    name: str
    seconds: float  # the median
    fastest: float
    slowest: float
    first_seconds: float
    work: int
    unit: str
    peak_host_bytes: int
    peak_gpu_bytes: int
    share_of_bandwidth: float  # of the limits that were measured on this device
    share_of_arithmetic: float

    @property
    def rate(self) -> float:
        return self.work / self.seconds

    def __str__(self) -> str:
        return (
            f"{self.name}: {self.seconds:.3g} s ({self.fastest:.3g} to {self.slowest:.3g}; first "
            f"{self.first_seconds:.3g}), {tqdm.format_sizeof(self.rate)} {self.unit}/s, "
            f"{self.peak_host_bytes / GIB:.1f} GiB host, {self.peak_gpu_bytes / GIB:.1f} GiB GPU, "
            f"{self.share_of_bandwidth:.1%} of bandwidth"
        ) + f", {self.share_of_arithmetic:.1%} of arithmetic" * bool(self.share_of_arithmetic)


Results = Iterator[Row | Timing]


def verdict(results: list[Row | Timing], check: bool) -> tuple[str, int]:
    """A closing summary, and the exit status. Only with `check` does a missed target fail."""
    rows = [r for r in results if isinstance(r, Row) and r.value is not None]
    targets = [r for r in rows if not r.is_result and (r.at_least, r.at_most) != (None, None)]
    unmet, wrong = [r for r in targets if r.missed], [r for r in rows if r.is_result and r.missed]
    lines = [
        f"{len(targets) - len(unmet)} of {len(targets)} targets met; {len(wrong)} results wrong"
    ]
    return "\n".join(lines + list(map(str, unmet + wrong))), int(bool(wrong or (check and unmet)))


def write_results(path: Path, about: dict[str, Any], results: list[Row | Timing]) -> None:
    """JSON, and beside it a chart of the speed-ups, or else of the stages' seconds."""
    rows, stages = ([r for r in results if isinstance(r, kind)] for kind in (Row, Timing))
    stored = about | {"rows": list(map(asdict, rows)), "stages": list(map(asdict, stages))}
    gains = {
        r.name.removesuffix(SPEED_UP): r.value
        for r in results
        if isinstance(r, Row) and r.value and r.name.endswith(SPEED_UP)
    }
    seconds = {r.name: r.seconds for r in results if isinstance(r, Timing)}
    chart = (
        bars("Times as fast as the fastest peer", gains, ".3g")
        if gains
        else bars("Seconds", seconds, ".3g")
    )
    with replacing(path, path.with_suffix(".svg")) as drafts:
        drafts[0].write_text(json.dumps(stored, indent=2) + "\n")
        drafts[1].write_text(chart, "utf-8")


def _read(path: Path) -> dict[str, tuple[float, float, float]]:
    """Each figure, with its spread."""
    try:
        stored = json.loads(path.read_bytes())
        rows = {r["name"]: (r["value"],) * 3 for r in stored["rows"] if r["value"] is not None}
        stages = {
            f"{s['name']}: {s['unit']}/s": (
                s["work"] / s["seconds"],
                s["work"] / s["slowest"],
                s["work"] / s["fastest"],
            )
            for s in stored.get("stages", [])
        }
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(path, f"this is not a file of benchmark results: {error!r}") from None
    return stages | rows


def compare(old: Path, new: Path) -> Iterator[str]:
    before, after = _read(old), _read(new)
    yield f"{'':<78}{'old':>11}{'new':>11}{'ratio':>8}"
    for name in before | after:
        if name not in before or name not in after:
            yield f"{name:<78}  only in {old if name in before else new}"
            continue
        (a, a_low, a_high), (b, b_low, b_high) = before[name], after[name]
        overlap = "  within the spread" * (a_low < a_high and a_low <= b_high and b_low <= a_high)
        yield f"{name:<78}{a:>11.4g}{b:>11.4g}{f'{b / a:.2f}' if a else '':>8}{overlap}"
