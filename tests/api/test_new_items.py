"""Items that have attributes and no edges, whether they came with `fit` or later."""

import numpy as np
import pandas
import pytest

import rapidsrec
from rapidsrec.data.dataset import build_dataset
from rapidsrec.io.sources import Inputs, read_sources
from rapidsrec.recipes.recipe import load_recipe
from rapidsrec.training.content import reduce_content
from rapidsrec.training.new_items import fit_new_item_ranker
from tests.graphs import context_on

BRIEF = {"validation.positives": 900, "ranking.trees": 60, "stacker.trees": 60}
OPTIONS = {"recipe": "fast", "settings": BRIEF, "device": "cpu"}
BRANDS, OLD, ITEMS = 20, 400, 480


def shop(users):
    """Each user buys one brand and its partner, and every item has a brand and a colour."""
    rng = np.random.default_rng(0)
    rows = [
        (user, 2 * (user % (BRANDS // 2)) + item % 2 + BRANDS * (item // 2))
        for user in range(users)
        for item in rng.choice(2 * OLD // BRANDS, 8, replace=False)
    ]
    items = np.arange(ITEMS)
    about = {"item": items, "brand": [f"b{item % BRANDS}" for item in items]}
    about["colour"] = rng.choice(["red", "green", "blue"], ITEMS)
    return pandas.DataFrame(rows, columns=["user", "item"]), pandas.DataFrame(about)


def with_loyal_users(log):
    """Users from 1000 on have bought one brand, and not yet its partner."""
    loyal = [(1000 + brand, brand + BRANDS * n) for brand in range(BRANDS) for n in range(4)]
    return pandas.concat([log, pandas.DataFrame(loyal, columns=log.columns)])


def share_of_own_brands(model):
    lists = model.recommend(range(1000, 1000 + BRANDS), 8, allow=range(OLD, ITEMS))
    assert len(lists) == 8 * BRANDS and lists.groupby("user").score.is_monotonic_decreasing.all()
    return ((lists.user - 1000) // 2 == lists.item % BRANDS // 2).mean()


@pytest.mark.parametrize("has_times", [False, True])
def test_a_new_item_goes_to_users_who_would_like_items_like_it(has_times, tmp_path):
    """Likeness to the user's own items alone would find half: the own brand's four."""
    log, about = shop(600)
    log = with_loyal_users(log)
    if has_times:
        log["time"] = np.random.default_rng(0).random(len(log))
    rapidsrec.fit(log, item_features=about, model=tmp_path, **OPTIONS)
    assert share_of_own_brands(rapidsrec.load(tmp_path)) > 0.9
    earlier = rapidsrec.fit(log, item_features=about[:OLD], **OPTIONS)
    assert share_of_own_brands(earlier.extended(item_features=about[OLD:])) > 0.9


def test_the_gpu_orders_new_items_as_the_cpu_does(cuda, tmp_path):
    log, about = shop(600)
    rapidsrec.fit(with_loyal_users(log), item_features=about, model=tmp_path, **OPTIONS)
    assert share_of_own_brands(rapidsrec.load(tmp_path, device="cuda", engine="builtin")) > 0.9


def test_the_gpu_learns_to_order_new_items(cuda, cpu):
    (log, about), recipe, gains = shop(600), load_recipe("fast"), []
    for context in map(context_on, (cpu, cuda)):
        dataset = build_dataset(
            read_sources(Inputs(log, item_features=about), context), context.backend
        )
        graph = reduce_content(dataset, recipe.content, context)[0].graph
        gains.append(fit_new_item_ranker(graph, recipe, context).importance()["new_items"])
    assert min(gains) > 0.3
