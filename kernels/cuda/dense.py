"""Products that gather rows of a padded float32 table, on the GPU. See `cpu.dense` for meanings."""

import numpy as np

from .. import Array
from ..gpu_sizes import EDGES_PER_STEP, PAIR_CELLS, PAIR_WARPS, tile_columns
from .launch import launch_tiled


def spmm(
    indptr: Array,
    indices: Array,
    data: Array,
    dense: Array,
    addend: Array | None,
    scale: float,
    out: Array,
) -> None:
    rows, width = out.shape
    columns = tile_columns(width)
    launch_tiled(
        "sparse_product",
        (rows, width // columns),
        1,
        indptr,
        indices,
        data,
        dense,
        out if addend is None else addend,
        np.int32(addend is not None),
        np.float32(scale),
        out,
        EDGES=EDGES_PER_STEP,
        COLUMNS=columns,
    )


def _compare_rows(
    table: Array, others: Array, left: Array, right: Array, out: Array, distances: bool
) -> None:
    if count := len(left):
        columns = tile_columns(table.shape[1])
        pairs = PAIR_CELLS // columns
        launch_tiled(
            "compare_rows",
            (-(-count // pairs),),
            PAIR_WARPS,
            table,
            others,
            left,
            right,
            out,
            np.int64(count),
            np.int32(table.shape[1] // columns),
            DISTANCES=distances,
            PAIRS=pairs,
            COLUMNS=columns,
        )


def pair_dots(table: Array, left: Array, right: Array, out: Array, others: Array) -> None:
    _compare_rows(table, others, left, right, out, distances=False)


def pair_distances(table: Array, left: Array, right: Array, out: Array) -> None:
    _compare_rows(table, table, left, right, out, distances=True)
