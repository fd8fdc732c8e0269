"""Compile every GPU kernel for an H100, with no GPU: python -m tests.compile_sm90

A small job runs on the CPU to record each portable body's argument types as the product passes
them. Prints each kernel's name and the size of its cubin.
"""

import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numba
import triton
from cuda.bindings import nvjitlink
from numba import cuda
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import rapidsrec
from rapidsrec.data.generate import generate_course
from rapidsrec_kernels import cpu
from rapidsrec_kernels.cuda import dense, skipgram
from rapidsrec_kernels.cuda.launch import one_item_per_thread


def launched_bodies():
    seen, launch = {}, cpu.launch

    def record(body, count, *arguments, **options):
        seen[body] = arguments
        launch(body, count, *arguments, **options)

    cpu.launch = record
    with tempfile.TemporaryDirectory() as scratch:
        generate_course(Path(scratch, "course"), users=40, items=120, reads=600)
        recipe = Path(__file__).with_name("quick.toml")
        rapidsrec.run(Path(scratch, "course"), scratch, recipe=recipe, device="cpu", quiet=True)
        few_folds = {"validation.positives": 1}
        rapidsrec.fit(Path(scratch, "course"), settings=few_folds, device="cpu", quiet=True)
    return seen


def compile_triton(kernel, kinds, warps, **constants):
    signature = dict(
        zip(kernel.arg_names, kinds.split() + ["constexpr"] * len(constants), strict=True)
    )
    aligned = {
        (at,): [["tt.divisibility", 16]] for at, kind in enumerate(kinds.split()) if "*" in kind
    }
    source = ASTSource(kernel, signature, constants, aligned)
    return triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": warps})


def triton_kernels():
    for width in (32, 128, 512):
        for flag in (False, True):
            yield compile_triton(
                dense.spmm_kernel,
                "*i32 *i32 *fp32 *fp32 *fp32 fp32 *fp32",
                1,
                WIDTH=width,
                ADD=flag,
                EDGES=dense.EDGES,
                COLUMNS=dense.COLUMNS,
            )
            yield compile_triton(
                dense.pairs_kernel,
                "*fp32 *i32 *i32 *fp32 i32",
                4,
                WIDTH=width,
                DISTANCES=flag,
                PAIRS=dense.PAIRS,
                COLUMNS=dense.COLUMNS,
            )
    for dim, columns, warps in ((96, 128, 1), (128, 128, 1), (256, 256, 1), (2048, 2048, 8)):
        yield compile_triton(
            skipgram.skipgram_kernel,
            "*i32 *i32 *fp32 *fp32 fp32 fp32 i32 i32",
            warps,
            DIM=dim,
            COLUMNS=columns,
        )


def compile_numba(body, arguments):
    kinds = (numba.int64, numba.typeof(arguments))
    h100 = SimpleNamespace(compute_capability=(9, 0))  # called functions ask the device for this
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=h100):
        ptx, _ = cuda.compile_ptx(one_item_per_thread(body), kinds, cc=(9, 0))
    linker = nvjitlink.create(1, ["-arch=sm_90"])
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx.encode(), len(ptx), body.__name__)
    nvjitlink.complete(linker)
    return nvjitlink.get_linked_cubin_size(linker)


if __name__ == "__main__":
    for body, arguments in launched_bodies().items():
        print(body.__name__, compile_numba(body, arguments))
    for kernel in triton_kernels():
        print(kernel.name, len(kernel.asm["cubin"]))
