"""Text as vectors, by a sentence-transformers model."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.errors import SettingError, needs_extra
from rapidsrec.runtime.context import Context
from rapidsrec_kernels import __file__ as OUR_KERNELS

TEXTS_PER_BATCH = {"cpu": 64, "cuda": 1024}


def model_name(given: str | Path) -> str:
    """A folder by its whole path, so that a saved model finds it from anywhere."""
    return str(Path(given).resolve() if Path(given).is_dir() else given)


def embed_texts(texts: pa.Array, model: str, context: Context) -> np.ndarray:
    """A unit row for each, or zeros where it is null. `model` is a folder or a name on the hub."""
    # In a checkout, transformers would take our kernels/ for the package of that name.
    if (spec := find_spec("kernels")) and spec.origin and Path(spec.origin).samefile(OUR_KERNELS):
        sys.modules["kernels"] = None  # type: ignore[assignment]
        os.environ["USE_HUB_KERNELS"] = "NO"
    with needs_extra("--text-model", "text"):
        from sentence_transformers import SentenceTransformer
    coded, device = pc.dictionary_encode(texts), context.backend.name
    with context.stage("text model", len(coded.dictionary), "texts"):
        try:
            encoder = SentenceTransformer(model, device=device)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise SettingError(f"the text model {model!r} cannot be loaded: {cause}") from None
        vectors = encoder.encode(
            [*coded.dictionary.to_pylist(), ""],
            batch_size=TEXTS_PER_BATCH[device],
            normalize_embeddings=True,
            show_progress_bar=False,
        )
    vectors[-1] = 0
    return vectors[pc.fill_null(coded.indices, -1).to_numpy()]
