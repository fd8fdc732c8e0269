"""Models fitted on catalogues as they come: each kind of column leads to new items."""

import pickle

import numpy as np
import pandas
import pytest

import rapidsrec

TASTES, OLD, RNG = 5, 200, np.random.default_rng(0)
TASTE_OF = np.arange(250) % TASTES
OPTIONS = {"recipe": "fast", "settings": {"validation.positives": 900}, "device": "cpu"}
LOG = pandas.DataFrame(
    [(u, TASTES * n + u % TASTES) for u in range(150) for n in RNG.choice(40, 3 + u % 9, False)],
    columns=["user", "item"],
)
TELLING = {
    "list": [f"Kind{taste}|Any" for taste in TASTE_OF],
    "text": [f"A tale of thing{t}x{RNG.integers(3)} and stuff{t}" for t in TASTE_OF],
    "number": 1000.0**TASTE_OF * RNG.uniform(1, 2, 250),
}
USELESS = {
    "price": np.where(RNG.random(250) < 0.1, np.nan, RNG.uniform(1, 900, 250)),
    "colour": RNG.choice(["red", "green", "blue"], 250),
    "blurb": [" ".join(f"word{n}" for n in RNG.integers(60, size=9)) for _ in range(250)],
}


def share_to_taste(model):
    lists = model.recommend(k=3, allow=range(OLD, 250))
    return (lists.user % TASTES == lists["item"] % TASTES).mean()


@pytest.mark.parametrize("kind", TELLING)
def test_one_telling_column_among_useless_ones_finds_new_items(kind, tmp_path, caplog):
    caplog.set_level("INFO", "rapidsrec")
    items = pandas.DataFrame({"item": range(250), "telling": TELLING[kind], **USELESS})
    assert share_to_taste(rapidsrec.fit(LOG, item_features=items, **OPTIONS)) > 0.85
    assert "no more alike in it: 'price', 'colour', 'blurb'" in caplog.text
    model = rapidsrec.fit(LOG, item_features=items[:OLD], model=tmp_path, **OPTIONS)
    for each in model, rapidsrec.load(tmp_path, device="cpu"), pickle.loads(pickle.dumps(model)):
        assert share_to_taste(each.extended(item_features=items[OLD:])) > 0.85


def test_a_table_with_no_usable_column_costs_nothing(caplog):
    items = {"item": range(OLD), "code": [f"sku{n}" for n in range(OLD)], "tax": [0.2] * OLD}
    with_table, without = (rapidsrec.fit(LOG, item_features=f, **OPTIONS) for f in (items, None))
    assert "no column can be used" in caplog.text
    assert with_table.metrics["validation"] == without.metrics["validation"]
