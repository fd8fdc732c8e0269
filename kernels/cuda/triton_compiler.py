"""A kernel of `tiled` to a cubin. It touches no GPU, and builds none of Triton's C launchers."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from ..gpu_sizes import WARP
from . import tiled
from .binaries import Binary
from .launch import SCRATCH_POINTERS

_TYPES = {"i": "i32", "l": "i64", "f": "fp32"}


def compile_tiled(
    name: str,
    kinds: tuple[tuple[str, int], ...],
    constants: tuple[tuple[str, int], ...],
    warps: int,
    architecture: int,
) -> Binary:
    """`kinds` are each argument's NumPy type code and dimensions."""
    kernel = getattr(tiled, name)
    types = ["*" * bool(dimensions) + _TYPES[element] for element, dimensions in kinds]
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    aligned = {(at,): [["tt.divisibility", 16]] for at, kind in enumerate(kinds) if kind[1] > 1}
    compiled = triton.compile(
        ASTSource(kernel, signature, dict(constants), aligned),
        GPUTarget("cuda", architecture, WARP),
        {"num_warps": warps, "enable_fp_fusion": True},
    )
    ptx = compiled.asm["ptx"]
    if ptx.count(f"{name}_param_{len(kinds) + SCRATCH_POINTERS}"):
        raise RuntimeError(f"Triton {triton.__version__} adds parameters that we do not pass")
    return Binary(name, ptx, compiled.asm["cubin"], compiled.metadata.shared)
