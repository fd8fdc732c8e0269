"""Saved tensors and arrays load, and no code in them runs."""

import io
import pickle

import numpy as np
import pytest
import torch

from rapidsrec.errors import InputError
from rapidsrec.io.matrices import parse_content

MATRIX = np.arange(12.0).reshape(4, 3)


def torch_saved(value, **options):
    torch.save(value, file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(pickle.dumps(MATRIX, protocol) for protocol in (2, 4, 5)),
        *(pickle.dumps(np.asfortranarray(MATRIX), protocol) for protocol in (4, 5)),
        *(pickle.dumps(MATRIX.astype(kind)) for kind in (">f4", "f2", "i8")),
        *(pickle.dumps(torch.tensor(MATRIX).to(kind)) for kind in (torch.float32, torch.bfloat16)),
        pickle.dumps(torch.tensor(MATRIX), 2),
        pickle.dumps(torch.tensor(np.hstack([MATRIX, MATRIX]).T.copy()).T[:, 3:]),
        pickle.dumps(torch.nn.Parameter(torch.tensor(MATRIX))),
        torch_saved(torch.tensor(MATRIX)),
        torch_saved(torch.tensor(MATRIX), _use_new_zipfile_serialization=False),
    ],
    ids=lambda content: str(len(content)),
)
def test_content_loads_however_it_was_pickled(tmp_path, content):
    np.testing.assert_array_equal(parse_content(tmp_path, content), MATRIX)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (pickle.dumps(MATRIX)[:-20], "not a plain pickled tensor"),
        (pickle.dumps({"a": 1}), "holds a dict"),
        (pickle.dumps(MATRIX.astype(object)), "not real numbers"),
        (pickle.dumps(MATRIX[0]), r"the shape \(3,\)"),
        (pickle.dumps(np.where(MATRIX == 7, np.nan, MATRIX)), "row 2, column 1 .* NaN"),
        (pickle.dumps(MATRIX * 1e300), "row 0, column 1 .* too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_content_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        parse_content(tmp_path, content)


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("wrapping", ["plain", "inside a storage", "torch.save"])
def test_code_in_a_pickle_never_runs(tmp_path, wrapping):
    marker = tmp_path / "ran"
    payload = Calls(open, str(marker), "w")
    content = {
        "plain": pickle.dumps(payload),
        "inside a storage": pickle.dumps(
            Calls(torch.storage._load_from_bytes, pickle.dumps(payload, 2))
        ),
        "torch.save": torch_saved(payload),
    }[wrapping]
    with pytest.raises(InputError, match="not a plain pickled tensor"):
        parse_content(tmp_path, content)
    assert not marker.exists()
