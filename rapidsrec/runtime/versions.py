"""The installed versions of the packages that bear on a result. None of them is imported."""

from contextlib import suppress
from importlib import metadata

from rapidsrec._version import __version__

# Each with its other distributions.
PACKAGES = {
    "rapidsrec": (),
    "numpy": (),
    "numba": (),
    "pyarrow": (),
    "scikit-learn": (),
    "torch": (),
    "xgboost": ("xgboost-cpu", "xgboost-cu13"),
    "cupy": ("cupy-cuda13x",),
    "numba-cuda": (),
    "triton": (),
    "cudf": ("cudf-cu13",),
    "pylibcugraph": ("pylibcugraph-cu13",),
    "cuml": ("cuml-cu13",),
    "distributed": (),
    "dask-cuda": (),
    "lightgbm": (),
    "torch-geometric": (),
}


def installed_versions() -> dict[str, str]:
    versions = {}
    for name, others in PACKAGES.items():
        for distribution in (name, *others):
            with suppress(metadata.PackageNotFoundError):
                versions[name] = metadata.version(distribution)
    return versions | {"rapidsrec": __version__}
