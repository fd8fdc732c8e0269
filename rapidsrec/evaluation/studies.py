"""The recipes that an ablation compares. Each study is a list of variants of one recipe."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

from rapidsrec.data.graph import GraphChoice
from rapidsrec.errors import SettingError, check_known
from rapidsrec.recipes.recipe import Recipe

TITLES = {
    "ladder": "Ladder: families added one by one",
    "leave-one-out": "Each family left out",
    "blocks": "Each walk block as the only one",
    "block-count": "The number of walk blocks",
    "graphs": "The graph that the walks are on",
}


class Variant(NamedTuple):
    study: str
    name: str
    recipe: Recipe
    against: Recipe | None  # what its gain is measured from


def _with_blocks(recipe: Recipe, chosen: Sequence[tuple[str, Any]]) -> Recipe:
    """Only these of the recipe's blocks, each given with its family."""
    features, walks = (
        dict(recipe.features),
        tuple(block for name, block in chosen if name == "walks"),
    )
    if walks:
        listed: Any = features["walks"]
        features["walks"] = listed.replace(blocks=walks)
    for name in {"walks", "contexts"} - {name for name, _ in chosen}:
        features.pop(name, None)
    return replace(recipe, features=features)


def variants(study: str, recipe: Recipe) -> Iterator[Variant]:
    families, before = recipe.features, None
    blocks = [("walks", block) for block in getattr(families.get("walks"), "blocks", ())]
    blocks += [("contexts", families[name]) for name in families if name == "contexts"]
    if study == "ladder":
        for count, name in enumerate(families, 1):
            rung = replace(recipe, features=dict(list(families.items())[:count]))
            yield Variant(study, f"+ {name}", rung, before)
            before = rung
    elif study == "leave-one-out":
        for name in families:
            rest = {other: config for other, config in families.items() if other != name}
            yield Variant(study, f"without {name}", replace(recipe, features=rest), recipe)
    elif study == "blocks":
        for number, block in enumerate(blocks, 1):
            yield Variant(
                study, f"block {number}", _with_blocks(recipe, [block]), _with_blocks(recipe, [])
            )
    elif study == "block-count" and blocks:
        for count in range(len(blocks) + 1):
            rung = _with_blocks(recipe, blocks[:count])
            yield Variant(study, str(count), rung, before)
            before = rung
    elif study == "graphs" and blocks:
        alone, key = _with_blocks(recipe, blocks[:1]), f"features.{blocks[0][0]}"
        key += ".blocks.graph" if blocks[0][0] == "walks" else ".graph"
        for choice in get_args(GraphChoice):
            yield Variant(study, choice, alone.changed({key: choice}), alone)


def sweeps(recipe: Recipe, values: Mapping[str, Sequence[object]]) -> Iterator[Variant]:
    for key, choices in values.items():
        for value in choices:
            yield Variant(key, str(value), recipe.changed({key: value}), recipe)


def plan(
    recipe: Recipe, studies: Sequence[str] | None, sweep: Mapping[str, Sequence[object]]
) -> list[Variant]:
    """The recipe itself, and then every variant. With no study and no sweep, all studies run."""
    studies = studies or ([] if sweep else list(TITLES))
    check_known("study", studies, TITLES)
    if not recipe.is_pairwise and any(key.startswith("ranking.") for key in sweep):
        raise SettingError("the ranking settings need a recipe that splits by pair")
    studied = (variant for study in studies for variant in variants(study, recipe))
    return [Variant("recipe", recipe.name, recipe, None), *studied, *sweeps(recipe, sweep)]
