"""TF-IDF rows of categories, lists and text."""

import numpy as np
import pyarrow as pa
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from rapidsrec.data.terms import WIDTH, learn_terms, occurrences, split_terms, term_rows
from rapidsrec.ops.backend import to_host


def cosines(texts, kind, backend):
    column = pa.array(texts)
    terms, vectors = learn_terms(column, kind, backend)
    rows = to_host(term_rows(occurrences(column, kind, terms, backend), vectors))
    assert rows.shape[1] <= WIDTH
    return rows @ rows.T


def test_words_are_split_in_any_script():
    rows, terms = split_terms(pa.array(["Déjà-vu, 2", None, "", "Кино 电影"]), "text")
    assert terms.to_pylist()[1:] == ["vu", "2", "кино", "电", "影"]
    assert split_terms(pa.array(["DE\u0301JA\u0300"]), "text")[1].equals(terms[:1])
    assert rows.tolist() == [0, 0, 0, 3, 3, 3]


def test_few_terms_give_the_cosines_of_tf_idf(backend):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.geometric(0.1, 6)) for _ in range(60)]
    counts = CountVectorizer(binary=True, min_df=2).fit_transform(texts).toarray()
    exact = normalize(counts * np.log(61 / counts.sum(axis=0)))
    np.testing.assert_allclose(cosines(texts, "text", backend), exact @ exact.T, atol=1e-5)


def test_many_terms_keep_their_topics_apart(backend):
    rng, topics = np.random.default_rng(0), np.arange(400) % 10
    texts = [" ".join(f"w{topic}x{n}" for n in rng.integers(40, size=8)) for topic in topics]
    found, is_same = cosines(texts, "text", backend), topics[:, None] == topics
    assert found[is_same].mean() > 0.2 and abs(found[~is_same]).mean() < 0.02


def test_every_one_of_many_categories_is_kept(backend):
    brands = np.arange(1200) % 600
    found = cosines([f"brand {n}" for n in brands], "category", backend)
    is_same = brands[:, None] == brands
    assert found[is_same].min() > 0.999 and abs(found[~is_same]).max() < 0.4
