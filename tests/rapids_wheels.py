"""Stand-ins for RAPIDS whose every call must bind to the signature in the 26.10 wheels' source.

Behind the signatures are pandas, scikit-learn and our CPU kernels. This checks our side of each
call, and runs the adapter's own code. It does not show that RAPIDS gives these results.
"""

import inspect
import re
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas
import pyarrow as pa
import sklearn.decomposition
import sklearn.linear_model
import sklearn.metrics
import sklearn.neighbors
from pyarrow import parquet

from rapidsrec.backend import choose_backend
from rapidsrec.engines import rapids
from rapidsrec.engines.builtin import Engine
from rapidsrec.ops.csr import Csr
from tests.simulated_cuda import DeviceArray, _unwrap, _wrap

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
            return behaviour(**real.bind(*arguments, **options).arguments)

        return call


def _device(array, dtype):
    assert isinstance(array, DeviceArray) and array.dtype == dtype and array.flags.c_contiguous
    return array.values


def _cugraph(calls):
    cpu = Engine(choose_backend("cpu")[0])

    def build(src_or_offset_array, dst_or_index_array, weight_array, vertices_array, **_):
        ends = _device(src_or_offset_array, np.int32), _device(dst_or_index_array, np.int32)
        size = len(_device(vertices_array, np.int32))
        return Csr.from_edges(*ends, (size, size), _device(weight_array, np.float32))

    def walk(weighted):
        def run(resource_handle, random_state, p=1.0, q=1.0, **positional):
            graph, starts, depth = positional.values()
            starts = _device(starts, np.int32)
            assert graph.degrees[starts].all() and type(p) is float
            walks = cpu.walks(graph, starts, depth + 1, random_state, weighted=weighted, p=p, q=q)
            return DeviceArray(walks.ravel()), None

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
        odds = [_device(bias, np.float32).astype(float) for bias in (src_bias, dst_bias)]
        ends = np.array([rng.choice(nodes, num_samples, p=each / each.sum()) for each in odds])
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
    def frame(data):
        table = pa.table(
            {k: v.values if isinstance(v, DeviceArray) else v for k, v in data.items()}
        )
        return SimpleNamespace(
            table=table,
            to_arrow=calls.bind("cudf/core/dataframe.py", "DataFrame.to_arrow", lambda **_: table),
            to_csv=calls.bind(
                "cudf/core/dataframe.py", "DataFrame.to_csv", table.to_pandas().to_csv
            ),
        )

    def read_csv(names, **options):
        return frame(dict(pandas.read_csv(names=names, usecols=names, **options).items()))

    def read_parquet(filepath_or_buffer, columns, row_groups, **_):
        table = parquet.ParquetFile(filepath_or_buffer).read_row_groups(row_groups, columns)
        return frame(dict(zip(table.column_names, table.columns, strict=True)))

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

    build = calls.bind("cudf/core/dataframe.py", "DataFrame.__init__", frame)
    writer = calls.bind("cudf/io/parquet.py", "ParquetWriter.__init__", Writer)
    return SimpleNamespace(
        DataFrame=type("DataFrame", (), {"__new__": lambda _, data: build(data)}),
        Series=type("Series", (), {}),  # scikit-learn asks whether its input is one
        read_csv=calls.bind("cudf/io/csv.py", "read_csv", read_csv),
        read_parquet=calls.bind("cudf/io/parquet.py", "read_parquet", read_parquet),
        io=SimpleNamespace(parquet=SimpleNamespace(ParquetWriter=writer)),
    )


def _cuml(calls):
    def on_host(function):
        return lambda **given: _wrap(function(**{k: _unwrap(v) for k, v in given.items()}))

    def estimator(member, kind, methods_of=None):
        def build(output_type, **options):
            assert output_type == "cupy"
            model, owner = kind(**options), methods_of or kind.__name__

            def fit(**given):
                fitted = vars(on_host(model.fit)(**given))
                found = {
                    k: _wrap(v) for k, v in fitted.items() if re.search(rf"\b{k}\b", source(member))
                }
                if methods_of:
                    found["kneighbors"] = calls.bind(
                        member, f"{owner}.kneighbors", on_host(model.kneighbors)
                    )
                return SimpleNamespace(**found)

            return SimpleNamespace(fit=calls.bind(member, f"{owner}.fit", fit))

        return calls.bind(member, f"{kind.__name__}.__init__", build)

    def area(y_true, y_score):
        return sklearn.metrics.roc_auc_score(_device(y_true, np.int32), _unwrap(y_score))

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
        metrics=SimpleNamespace(
            roc_auc_score=calls.bind("cuml/metrics/_ranking.py", "roc_auc_score", area)
        ),
    )


def _rmm(calls):
    stubs = "rmm/pylibrmm/memory_resource/_memory_resource.pyi"
    return SimpleNamespace(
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
    patch.setattr(rapids, "_share_memory", rapids._share_memory.__wrapped__)
    return calls
