"""Similar items, and their vectors."""

import numpy as np
import pandas
import pytest

import rapidsrec
from tests.serving.test_filters import ITEMS, OPTIONS, shoppers


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Items 240 and 241 have a shelf and no users."""
    shelves = pandas.DataFrame({"item": [f"i{n}" for n in range(242)]})
    shelves["shelf"], folder = [f"s{n % 4}" for n in range(242)], tmp_path_factory.mktemp("model")
    rapidsrec.fit(shoppers(), item_features=shelves, model=folder, **OPTIONS)
    return folder


def number(ids):
    return ids.str[1:].astype(int)


@pytest.mark.parametrize("by", ["both", "behaviour", "content"])
def test_items_of_one_shelf_are_alike_in_lists_and_in_vectors(folder, backend, by):
    model = rapidsrec.load(folder, device=backend.name, engine="builtin")
    lists = model.similar_items(["i7", "i2", "i241"], 6, by=by)
    assert lists.item.unique().tolist() == ["i7", "i2", "i241"][: 3 - (by == "behaviour")]
    assert (number(lists.item) % 4 == number(lists.similar) % 4).all()
    assert (lists.item != lists.similar).all() and lists.score.between(0, 1).all()
    assert lists.groupby("item").score.is_monotonic_decreasing.all()
    vectors, shelves = model.item_vectors(by), number(pandas.Series(model.items)).to_numpy() % 4
    cosines, is_same = vectors @ vectors.T, shelves[:, None] == shelves
    assert cosines[is_same].mean() > cosines[~is_same].mean() + 0.1
    assert np.diag(cosines)[:240] == pytest.approx(1, abs=1e-4)


def test_behaviour_is_the_cosine_of_shared_users(folder):
    table = pandas.crosstab((log := shoppers()).item, log.user)  # all users weigh the same
    unit = table.div(np.linalg.norm(table, axis=1), axis=0)
    due = (unit @ unit.loc["i7"]).drop("i7").nlargest(10)
    found = rapidsrec.load(folder, device="cpu").similar_items("i7", 10, by="behaviour")
    np.testing.assert_allclose(found.score, due, 1e-5)


def test_the_command_writes_lists_and_vectors_and_spares_the_model(folder, tmp_path):
    out, vectors = tmp_path / "similar.csv", tmp_path / "vectors.npz"
    assert rapidsrec.similar(folder, out, k=2, vectors=vectors, device="cpu") == 2 * 242
    model = rapidsrec.load(folder, device="cpu")
    assert pandas.read_csv(out).similar.tolist() == model.similar_items(k=2).similar.tolist()
    assert np.load(vectors)["ids"].tolist() == model.items
    np.testing.assert_array_equal(np.load(vectors)["vectors"], model.item_vectors())
    with pytest.raises(rapidsrec.RapidsrecError, match="would replace the input"):
        rapidsrec.similar(folder, out, vectors=next(folder.glob("arrays-*")))


def test_what_cannot_be_compared_is_refused():
    model = rapidsrec.fit(shoppers(), **OPTIONS)
    assert len(model.similar_items([ITEMS.item[0], "unknown"], 3)) == 3
    assert model.similar_items([]).empty and model.similar_items("i0", allow=[]).empty
    for items, by, message in ("i0", "content", "no item features"), ("x", "both", "unknown"):
        with pytest.raises(rapidsrec.RapidsrecError, match=message):
            model.similar_items(items, by=by)
