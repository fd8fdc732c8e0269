"""The `text` extra, on a real model from the Hugging Face hub."""

from importlib.util import find_spec

import numpy as np
import pandas
import pyarrow as pa
import pytest

import rapidsrec
from rapidsrec.io.sentences import embed_texts
from tests.graphs import context_on

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
OPTIONS = {"recipe": "fast", "settings": {"validation.positives": 900}}
# No word is in two titles, so only a model that knows the words can group them.
TOPICS = [
    "dog cat horse rabbit goat sheep cow pig donkey camel hamster puppy",
    "violin piano guitar flute trumpet cello drums clarinet harp banjo oboe saxophone",
    "apple banana cherry mango peach pear plum grape lemon melon papaya apricot",
]


@pytest.fixture(scope="module")
def folder(cpu, tmp_path_factory):
    if not find_spec("sentence_transformers"):
        pytest.skip("needs the `text` extra")
    try:
        embed_texts(pa.array(["dog"]), MODEL, context_on(cpu))
    except rapidsrec.RapidsrecError as error:
        if not isinstance(error.__context__, OSError):
            raise
        pytest.skip(f"needs the Hugging Face hub: {error}")
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(MODEL, device="cpu")
    encoder.save(str(path := tmp_path_factory.mktemp("text_model")))
    return path


@pytest.fixture(scope="module")
def shop():
    rng, users = np.random.default_rng(0), np.repeat(np.arange(150), 4)
    log = {"user": users, "item": 12 * (users % 3) + rng.integers(12, size=len(users))}
    titles = pandas.DataFrame({"item": range(36), "title": " ".join(TOPICS).split()})
    return {"interactions": log, "item_features": titles, "feature_kind": {"title": "text"}}


def assert_new_items_find_their_users(model):
    new = {"item": [100, 101, 102, 103], "title": ["kitten", "trombone", "strawberry", None]}
    lists = model.extended(item_features=new).recommend(range(30), 1, allow=[100, 101, 102])
    assert (lists.item - 100 == lists.user % 3).mean() > 0.9


@pytest.mark.parametrize("from_hub", [True, False])
def test_a_saved_model_embeds_new_titles_by_their_meaning(folder, shop, from_hub, tmp_path):
    text_model = MODEL if from_hub else folder
    rapidsrec.fit(**shop, text_model=text_model, model=tmp_path, device="cpu", **OPTIONS)
    assert_new_items_find_their_users(rapidsrec.load(tmp_path, device="cpu"))


@pytest.mark.hardware
def test_the_text_model_runs_on_the_gpu(cuda, folder, shop):
    model = rapidsrec.fit(**shop, text_model=folder, device="cuda", **OPTIONS)
    assert_new_items_find_their_users(model)


def test_a_text_model_that_cannot_act_is_refused(shop, tmp_path):
    with pytest.raises(rapidsrec.RapidsrecError, match="no feature is taken as text"):
        rapidsrec.fit(**shop | {"feature_kind": {"title": "category"}}, text_model=MODEL)
    with pytest.raises(rapidsrec.RapidsrecError, match="cannot be loaded"):
        rapidsrec.fit(**shop, text_model=tmp_path)
