"""Reading, changing and writing recipes."""

import tomllib

import pytest

import rapidsrec
from rapidsrec import RapidsrecError
from rapidsrec.recipes.recipe import Recipe, load_recipe


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("stacker.tres", "did you mean 'trees'"),
        ("staker.trees", "did you mean 'stacker'"),
        ("features.difusion.hops", "did you mean 'diffusion'"),
        ("features.lightgcn.variants.layer", "did you mean 'layers'"),
        ("features.lightgcn.variants.2.dim", "from 1 to 1"),
        ("stacker.trees.deep", "not a table"),
        ("stacker", "expected a table"),
    ],
)
def test_a_misspelt_key_gets_a_suggestion(key, message):
    with pytest.raises(rapidsrec.RapidsrecError, match=message):
        load_recipe("default", {key: 3})


@pytest.mark.parametrize("name", ["default", "classic"])
def test_a_printed_recipe_reads_back(name):
    recipe = load_recipe(name)
    assert Recipe.from_tables(name, tomllib.loads(recipe.as_toml())) == recipe


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[features.walk]", "did you mean 'walks'"),
        ("[features.bpr]\ndims = 3", "did you mean 'dim'"),
        ("[features.bpr]\ndim = 3.5", "dim must be of type int"),
        ("[features.walks]\nblocks = [{ graph = 'ful' }]", "did you mean 'full'"),
        ("[stacker]", "at least one"),
        ("[features.bpr]\ndim", "line 2|end of document"),
    ],
)
def test_bad_recipes(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(RapidsrecError, match=f"mine.toml: .*({message})"):
        load_recipe(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("stacker.library", "xgbost", r"in \[stacker\], .* did you mean 'xgboost'"),
        ("stacker.library", 3, "unknown library '3'"),
        ("features.diffusion.method", ["exact"], "unknown method"),
        ("stacker.trees", "100", "trees must be of type int"),
        ("stacker.trees", True, "trees must be of type int"),
        ("stacker.subsample", float("nan"), "subsample must be from"),
        ("features.contexts.weighted", 1, "weighted must be of type bool"),
        ("features.lightgcn.variants.layers", 9, "layers cannot be 9. .* less than or equal to 8"),
        ("ranking.lists", "all", "lists cannot be 'all'"),
        ("features.lightgcn.variants", [], "variants cannot be"),
        ("features.lightgcn.variants", [3], "variants cannot be 3"),
        ("features.lightgcn.variants", [{"dim": 0}], r"lightgcn\], dim must be from 1"),
    ],
)
def test_a_value_of_the_wrong_kind_is_named(key, value, message):
    with pytest.raises(RapidsrecError, match=message):
        load_recipe("default", {key: value})


def test_a_recipe_adjusts_to_the_data_but_not_against_the_users_settings():
    plain, timed = load_recipe("default").adjusted([]), load_recipe("default").adjusted(["times"])
    assert set(plain.features) - set(timed.features) == {"contexts"}
    assert (plain.features["diffusion"].hops, timed.features["diffusion"].hops) == (9, 5)
    asked = {"features.diffusion.hops": 7, "features.contexts.dim": 32}
    own = load_recipe("default", asked).adjusted(["times"])
    assert (own.features["diffusion"].hops, own.features["contexts"].dim) == (7, 32)
    wide = load_recipe("default", {"features.lightgcn.variants.1.batch": 96}).adjusted(["times"])
    assert wide.features["lightgcn"].variants[0].batch == 96
    assert own.stacker == timed.stacker != plain.stacker
    assert "diffusion" not in load_recipe("default").adjusted(["times", "large"]).features
    assert "diffusion" in load_recipe("default", asked).adjusted(["large"]).features


def test_more_users_give_more_lists_unless_their_number_is_set():
    ranking = load_recipe("default").ranking
    assert [ranking.list_count(users) for users in (50, 20_000, 10**6)] == [20_000, 40_000, 60_000]
    assert ranking.replace(lists=500).list_count(10**6) == 500
