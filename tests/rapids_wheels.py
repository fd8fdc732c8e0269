"""Stand-ins for RAPIDS whose every call must bind to the signature in the 26.10 wheels' source.

Behind the signatures are pandas, scikit-learn and our CPU kernels, on the emulator's memory, with
the quirks that the libraries' source shows. This checks our side of each
call, and runs the adapter's own code. It does not show that RAPIDS gives these results.
"""

import inspect
import re
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cupy
import numpy as np
import pandas
import pyarrow as pa
import sklearn.decomposition
import sklearn.linear_model
import sklearn.neighbors
from pyarrow import parquet

from rapidsrec.engines.credits import crediting
from rapidsrec.engines.sampling import Sampler
from rapidsrec.ops.backend import cpu_backend
from rapidsrec.ops.csr import Csr
from tests.emulator.libraries import on_host

WHEELS = Path(__file__).parent.parent / "build" / "rapids-wheels"


def source(member):
    (wheel,) = WHEELS.glob(f"{member.partition('/')[0]}*-26.10.*.whl")
    return zipfile.ZipFile(wheel).read(member).decode()


def signature(member, name):
    """Of a function or `Class.method`, in Python or Cython, less `self`."""
    text, (*owner, function) = source(member), name.split(".")
    start = re.search(rf"class {owner[0]}\b", text).end() if owner else 0
    text = re.sub(r"#.*", "", text[start:])
    text = text[re.search(rf"def {function}\(", text).end() :]
    text = re.sub(r"\"[^\"\n]*\"|'[^'\n]*'", "0", text[:6000])
    while (flat := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", text)) != text:
        text = flat
    parameters = []
    for part in filter(str.strip, text.partition(")")[0].split(",")):
        parameters.append(re.split("[:=]", part)[0].split()[-1] + "=None" * ("=" in part))
    named = [each for each in parameters[bool(owner) :] if not re.match(r"\*+\w", each)]
    return inspect.signature(eval(f"lambda {', '.join(named)}: None"))


class Calls:
    """Records which real signatures were bound."""

    def __init__(self):
        self.made, self.bound = set(), set()

    def bind(self, member, name, behaviour):
        real = signature(member, name)
        self.made.add(name)

        def call(*arguments, **options):
            self.bound.add(name)
            with crediting():  # the stand-in itself may call our kernels
                return behaviour(**real.bind(*arguments, **options).arguments)

        return call


def _device(array, dtype):
    assert isinstance(array, cupy.ndarray) and array.dtype == dtype and array.flags.c_contiguous
    assert cupy.cuda.get_current_stream().ptr == 0, "RAPIDS ignores any other stream"
    return on_host(array)


def _wrap(value):
    if isinstance(value, tuple):
        return tuple(map(_wrap, value))
    return cupy.asarray(value) if isinstance(value, np.ndarray) else value


def _cugraph(calls):
    cpu = Sampler(cpu_backend())

    def build(src_or_offset_array, dst_or_index_array, weight_array, vertices_array, **_):
        ends = _device(src_or_offset_array, np.int32), _device(dst_or_index_array, np.int32)
        size = len(_device(vertices_array, np.int32))
        graph = Csr.from_edges(*ends, (size, size), _device(weight_array, weight_array.dtype))
        return replace(graph, data=graph.data.astype(weight_array.dtype))

    def walk(weighted):
        def run(resource_handle, random_state, p=1.0, q=1.0, **positional):
            graph, starts, depth = positional.values()
            starts = _device(starts, np.int32)
            assert graph.degrees[starts].all() and type(p) is float
            walks = cpu.walks(graph, starts, depth + 1, random_state, weighted=weighted, p=p, q=q)
            return cupy.asarray(walks.ravel()), None

        return run

    def sample(weighted):
        def run(input_graph, start_vertex_list, starting_vertex_label_offsets, h_fan_out, **rest):
            nodes = _device(start_vertex_list, np.int32)
            assert _device(starting_vertex_label_offsets, np.int64).tolist() == [0, len(nodes)]
            assert h_fan_out.dtype == np.int32 and rest["with_replacement"]
            ends = cpu.neighbours(
                input_graph, nodes, h_fan_out[0], rest["random_state"], weighted=weighted
            )
            return dict(zip(("majors", "minors"), _wrap(ends), strict=True))

        return run

    def negatives(graph, num_samples, random_state, vertices, src_bias, dst_bias, **rest):
        rng, nodes = np.random.default_rng(random_state), _device(vertices, np.int32)
        draws = rng.random((2, num_samples))
        draws[:, :3] = [[0.5, 1.5, 0.5], [0, 0.5, 1.5]]  # of zero, and past a rounded total
        sums = [_device(bias, graph.data.dtype).cumsum() for bias in (src_bias, dst_bias)]
        assert sums[0].dtype == np.float64, "float32 is too coarse for a large graph"
        found = [np.searchsorted(each / each[-1], at) for each, at in zip(sums, draws, strict=True)]
        ends = nodes[np.minimum(found, len(nodes) - 1)]
        ends = ends[:, np.lexsort(ends[::-1])]
        ends = ends[:, ~graph.holds(*ends)] if rest.get("remove_false_negatives") else ends
        return dict(zip(("sources", "destinations"), _wrap(tuple(ends)), strict=True))

    functions = {
        "uniform_random_walks": walk(False),
        "biased_random_walks": walk(True),
        "node2vec_random_walks": walk(False),
        "homogeneous_uniform_neighbor_sample": sample(False),
        "homogeneous_biased_neighbor_sample": sample(True),
        "negative_sampling": negatives,
    }
    made = {k: calls.bind(f"pylibcugraph/{k}.pyx", k, run) for k, run in functions.items()}
    for file, name, run in (
        ("graphs", "SGGraph", build),
        ("graph_properties", "GraphProperties", dict),
        ("resource_handle", "ResourceHandle", dict),
    ):
        made[name] = calls.bind(f"pylibcugraph/{file}.pyx", f"{name}.__cinit__", run)
    return SimpleNamespace(**made)


def _cudf(calls):
    class Frame:
        def __init__(self, data):
            self.table = pa.table({name: on_host(values) for name, values in data.items()})
            self.to_csv = calls.bind(
                "cudf/core/dataframe.py", "DataFrame.to_csv", self.table.to_pandas().to_csv
            )

        def __getitem__(self, name):
            column = self.table[name].combine_chunks()
            assert re.search(r"def has_nulls\b", source("cudf/core/series.py"))
            member = "cudf/core/single_column_frame.py"
            return SimpleNamespace(
                dtype=np.dtype(column.type.to_pandas_dtype()),
                has_nulls=bool(column.null_count),
                to_arrow=calls.bind(member, "SingleColumnFrame.to_arrow", lambda: column),
                to_cupy=calls.bind(
                    member, "SingleColumnFrame.to_cupy", lambda: cupy.asarray(column.to_numpy())
                ),
            )

    def read_csv(names, dtype, **options):
        kind = {"int64": "Int64"}.get(dtype, dtype)  # which can hold nulls
        return Frame(pandas.read_csv(names=names, usecols=names, dtype=kind, **options))

    def read_parquet(filepath_or_buffer, columns, row_groups, **_):
        file = parquet.ParquetFile(filepath_or_buffer)
        table = file.read_row_groups(row_groups, columns)
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        kept = {name: table[name] for name in columns if name not in index}
        return Frame(
            {k: v.cast(pa.string()) if v.type == pa.float16() else v for k, v in kept.items()}
        )

    class Writer:
        def __init__(self, filepath_or_buffer, index):
            self.path, self.parts = filepath_or_buffer, []
            name = "ParquetWriter.write_table"
            self.write_table = calls.bind(
                "cudf/io/parquet.py", name, lambda table: self.parts.append(table.table)
            )

        def __enter__(self):
            return self

        def __exit__(self, *_):
            parquet.write_table(pa.concat_tables(self.parts), self.path)

    build = calls.bind("cudf/core/dataframe.py", "DataFrame.__init__", Frame)
    writer = calls.bind("cudf/io/parquet.py", "ParquetWriter.__init__", Writer)
    return SimpleNamespace(
        DataFrame=type("DataFrame", (), {"__new__": lambda _, data: build(data)}),
        Series=type("Series", (), {}),  # scikit-learn asks whether its input is one
        read_csv=calls.bind("cudf/io/csv.py", "read_csv", read_csv),
        read_parquet=calls.bind("cudf/io/parquet.py", "read_parquet", read_parquet),
        io=SimpleNamespace(parquet=SimpleNamespace(ParquetWriter=writer)),
    )


def _cuml(calls):
    def with_host_arrays(function):
        return lambda **given: _wrap(function(**{k: on_host(v) for k, v in given.items()}))

    def estimator(member, kind, methods_of=None):
        def build(output_type, **options):
            assert output_type == "cupy"
            model, owner = kind(**options), methods_of or kind.__name__

            def fit(**given):
                assert kind.__name__ != "PCA" or given["X"].shape[1] > 1, "cuML refuses one column"
                fitted = vars(with_host_arrays(model.fit)(**given))
                found = {
                    k: _wrap(v) for k, v in fitted.items() if re.search(rf"\b{k}\b", source(member))
                }
                if methods_of:
                    found["kneighbors"] = calls.bind(
                        member, f"{owner}.kneighbors", with_host_arrays(model.kneighbors)
                    )
                return SimpleNamespace(**found)

            return SimpleNamespace(fit=calls.bind(member, f"{owner}.fit", fit))

        return calls.bind(member, f"{kind.__name__}.__init__", build)

    return SimpleNamespace(
        PCA=estimator("cuml/decomposition/pca.pyx", sklearn.decomposition.PCA),
        NearestNeighbors=estimator(
            "cuml/neighbors/nearest_neighbors.pyx",
            sklearn.neighbors.NearestNeighbors,
            "NeighborsBase",
        ),
        LogisticRegression=estimator(
            "cuml/linear_model/logistic_regression.py", sklearn.linear_model.LogisticRegression
        ),
    )


def _rmm(calls):
    stubs = "rmm/pylibrmm/memory_resource/_memory_resource.pyi"
    plain = type("CudaMemoryResource", (), {})
    return SimpleNamespace(
        CudaMemoryResource=plain,
        get_current_device_resource=calls.bind(stubs, "get_current_device_resource", plain),
        CudaAsyncMemoryResource=calls.bind(stubs, "CudaAsyncMemoryResource.__init__", dict),
        set_current_device_resource=calls.bind(stubs, "set_current_device_resource", dict),
    )


def install(patch):
    calls = Calls()
    for name, build in (
        ("pylibcugraph", _cugraph),
        ("cudf", _cudf),
        ("cuml", _cuml),
        ("rmm.mr", _rmm),
    ):
        module, exported = build(calls), source(f"{name.replace('.', '/')}/__init__.py")
        assert all(re.search(rf"\b{each}\b", exported) for each in vars(module))
        patch.setitem(sys.modules, name, module)
    return calls
