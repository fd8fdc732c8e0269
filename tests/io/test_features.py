"""Feature tables with numbers, flags, categories, lists and text."""

import datetime

import numpy as np
import pandas
import pyarrow as pa
import pytest

from rapidsrec import RapidsrecError
from rapidsrec.io.feature_columns import kind_of
from rapidsrec.io.features import read_features
from rapidsrec.io.layout import Layout
from tests.graphs import context_on

FILMS = pandas.DataFrame(
    {
        "item": [f"film{n}" for n in range(6)],
        "title": [
            "The Red Sea",
            "Red Sea, Again",
            "A Blue Sky",
            "BLUE sky (1999)",
            "Sky High",
            None,
        ],
        "genres": ["War|Drama", "Drama|War", "Comedy", "comedy|Kids", "Kids", "Drama"],
        "studio": ["Big Pictures", "Big Pictures", "Small", "Small", "Other", None],
        "budget": [1e9, 2e9, 5.5, 7.25, None, 100],
        "is_long": [True, True, False, False, True, False],
        "is_new": [False, False, True, True, True, False],
        "released": [f"{year}-02-03" for year in (1960, 1961, 2020, 2021, 1990, 1991)],
        "page": [f"https://example.org/{n}" for n in range(6)],
    }
)


@pytest.fixture
def read(cpu):
    def read(source, like=None, **layout):
        context, encodings = context_on(cpu, quiet=False), {"item": like} if like else {}
        return read_features({"item": source}, Layout(**layout), context, encodings)["item"]

    return read


def blocks(table):
    return {name: each.values for name, each in table.attributes.items()}


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("number", ["1,5", "", "-2", "NA", "1e9"]),
        ("number", ["2020-01-31 10:00", "1999-12-01"]),
        ("number", [datetime.date(2020, 1, 31)]),
        ("number", ["31.01.2020", "1 Feb 2020", "Feb 3, 2020"]),
        ("flag", ["Yes", "no", ""]),
        ("flag", [0.0, 1.0, None]),
        ("category", ["S", "M", "XL", "8", "M"]),
        ("category", ["Jane Austen", "Leo Tolstoy", "Jane Austen"]),
        ("list", ["Action|Sci Fi", "Drama"]),
        ("list", ["['a', 'b']", "['b', 'a']", "['a']"]),
        ("list", [["a"], ["b"]]),
        ("list", [[1, 2], [3]]),
        ("vector", [[1, 2], [3, 4], None]),
        ("text", ["Toy Story", "Heat", "Four Rooms"]),
        ("text", ["Well, it is a long tale of the sea", "Short, but it is told very well"]),
        ("ignore", ["", "N/A"]),
        ("ignore", [{"a": 1}]),
    ],
)
def test_a_kind_is_told_from_the_values(kind, values):
    assert kind_of(pa.array(values), "x") == kind


@pytest.mark.parametrize(
    ("name", "kind"), [("brand_id", "category"), ("storeCode", "category"), ("paid", "number")]
)
def test_numbers_that_are_named_as_codes_are_categories(name, kind):
    assert kind_of(pa.array([3, 17]), name) == kind


def test_alike_items_get_alike_rows_in_every_column_and_the_kinds_are_said(read, caplog):
    caplog.set_level("INFO", "rapidsrec")
    found = blocks(read(FILMS))
    assert list(found) == ["title", "genres", "studio", "budget", "is_long and 1 more", "released"]
    for name, rows in found.items():
        cosines = rows @ rows.T
        assert min(cosines[0, 1], cosines[2, 3]) > 0.6 > 0.2 > cosines[0, 2], name
    assert not (found["title"][5].any() or found["studio"][5].any() or found["budget"][4].any())
    for words in "'title' as text", "'genres' as list", "'page' as category, but unused":
        assert words in caplog.text


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.parquet", "a.jsonl"])
def test_a_file_gives_what_its_frame_gives(read, tmp_path, name):
    path = tmp_path / name
    if path.suffix == ".parquet":
        FILMS.assign(genres=FILMS.genres.str.split("|")).to_parquet(path)
    elif path.suffix == ".jsonl":
        FILMS.to_json(path, orient="records", lines=True)
    else:
        FILMS.to_csv(path, index=False, sep="," if path.suffix == ".csv" else "\t")
    np.testing.assert_equal(blocks(read(path)), blocks(read(FILMS)))


def test_new_items_are_encoded_as_the_first_were_whatever_their_own_values_suggest(read):
    first = read(FILMS)
    new = FILMS.iloc[[2], ::-1].drop(columns="page").rename(columns=str.upper)
    expected = {name.upper(): rows[2:3] for name, rows in blocks(first).items()}
    found = {name.upper(): rows for name, rows in blocks(read(new, first.encoding)).items()}
    np.testing.assert_equal(found, expected)
    unseen = blocks(read(new.assign(GENRES="Western", TITLE=None), first.encoding))
    assert not unseen["GENRES"].any() and not unseen["TITLE"].any()


def test_a_new_item_may_lack_a_vector(read):
    like = read({"item": [1, 2], "style": [[1.5, 2.0], None]}).encoding
    assert blocks(read({"item": [3], "style": [None]}, like))["style"].tolist() == [[0, 0]]


def test_dates_are_read_in_any_form_and_refused_if_in_doubt(read):
    day_first = FILMS.assign(released=FILMS.released.str[:4].radd("03/02/"))
    with pytest.raises(RapidsrecError, match="--date-order"):
        read(day_first)
    np.testing.assert_equal(blocks(read(day_first, date_order="dmy")), blocks(read(FILMS)))


def test_an_embedding_stays_whole_beside_a_price(read):
    vectors = np.random.default_rng(0).normal(size=(50, 12)).astype(np.float32)
    frame = pandas.DataFrame(vectors).rename_axis("item")
    np.testing.assert_array_equal(blocks(read(frame))["0 and 11 more"], vectors)
    found = blocks(read(frame.assign(price=np.arange(50) * 100)))
    assert {name: rows.shape[1] for name, rows in found.items()} == {
        "0 and 11 more": 12,
        "price": 9,
    }


def test_the_user_can_overrule_a_kind(read):
    table = read(FILMS, feature_kind={"Genres": "category", "title": "ignore"})
    assert "title" not in table.attributes and "genres" not in table.attributes
    sizes = {"item": range(10), "size": ["8", "10"] * 4 + ["8", "XL"]}
    with pytest.raises(RapidsrecError, match="row 10: size 'XL' is not a number"):
        read(sizes)
    assert read(sizes, feature_kind={"size": "category"}).attributes["size"].kind == "category"


@pytest.mark.parametrize(
    ("source", "kinds", "message"),
    [
        (FILMS, {"genre": "list"}, "genres"),
        (FILMS, {"genres": "words"}, "feature kind"),
        (FILMS, {"studio": "number"}, "row 1: studio 'Big Pictures' is not a number"),
        (FILMS, "genres=list", "must be a dict"),
        (np.eye(3), {"a": "list"}, "are a matrix"),
        ({"item": [1, 2], "day": ["2020-01-01", "2020-13-01"]}, None, "row 2: day .* not a date"),
        ({"item": [1, 2, 1], "tag": ["a", "a", "b"]}, None, "row 3: item id .* twice"),
    ],
)
def test_what_cannot_be_meant_is_refused(read, source, kinds, message):
    with pytest.raises(RapidsrecError, match=message):
        read(source, feature_kind=kinds)


def test_prices_and_percentages_are_numbers(read):
    amounts = [5, 12.5, 300, 7, 41]
    table = {"item": list("abcde"), "plain": amounts}
    table |= {form: [form.format(n) for n in amounts] for form in ("${}", "{} €", "{}%")}
    plain, *others = blocks(read(table)).values()
    assert len(others) == 3 and all(np.array_equal(each, plain) for each in others)


def test_a_bag_of_words_is_taken_as_terms_and_an_embedding_is_not(read):
    rng = np.random.default_rng(0)
    bags = (rng.random((200, 400)) < 0.03).astype(np.float32)
    assert read(bags).terms[0].nnz == bags[:, bags.sum(axis=0) > 1].sum()
    assert not read(bags * rng.random(bags.shape)).terms


def test_a_rare_word_among_numbers_is_missing_and_is_reported(read, caplog):
    table = {"item": range(200), "year": [str(1900 + n % 90) for n in range(200)]}
    gap = read(table | {"year": [*table["year"][:7], None, *table["year"][8:]]})
    word = read(table | {"year": [*table["year"][:7], "unknown", *table["year"][8:]]})
    np.testing.assert_array_equal(blocks(word)["year"], blocks(gap)["year"])
    assert "'unknown' on row 8" in caplog.text


def test_mixes_of_a_few_words_are_text_and_names_of_two_words_are_not():
    rng, genres = np.random.default_rng(0), ["Action", "Comedy", "Drama", "War", "Crime", "Noir"]
    mixes = [" ".join(rng.choice(genres, 1 + n % 3, replace=False)) for n in range(200)]
    assert kind_of(pa.array(mixes), "class") == "text"
    assert kind_of(pa.array(["New York", "New Delhi", "Los Angeles"] * 9), "city") == "category"
