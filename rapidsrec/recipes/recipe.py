"""A whole recipe: reading it, changing it and writing it."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import tomli_w

from rapidsrec.embeddings.topics import ContentSettings
from rapidsrec.errors import InputError, SettingError, check_known
from rapidsrec.features.common.family import family, family_names
from rapidsrec.io.compression import read_bytes
from rapidsrec.ranking.stacker import StackerSettings
from rapidsrec.recipes.tables import (
    Adjustments,
    DecisionSettings,
    RankingSettings,
    ValidationSettings,
)
from rapidsrec.runtime.settings import Settings

PREDICT = "validation.predict"

Tables = dict[str, Any]

# The rules that read each setting of a decision. Without a rule, the setting chooses the first.
_RULES_OF = {"threshold": ("threshold",), "share": ("share", "quota"), "degree_groups": ("degree",)}
_UNUSED_BY_SPLIT = {
    "pair": ("stacker.folds",),
    "row": (
        "validation.positives",
        "validation.negatives",
        "validation.fewest_negatives",
        "stacker.patience",
        "stacker.network_steps",
    ),
}


@dataclass(frozen=True)
class Recipe:
    name: str
    validation: ValidationSettings
    content: ContentSettings
    features: dict[str, Settings]
    stacker: StackerSettings
    decision: DecisionSettings
    ranking: RankingSettings
    when: Adjustments

    def __post_init__(self) -> None:
        if self.decision.rule == "auto" and not self.is_pairwise:
            raise SettingError('the rule "auto" needs calibrated scores, and so split = "pair"')
        check_known("feature family", self.ranking.without, family_names())

    @classmethod
    def from_tables(cls, name: str, tables: Tables) -> "Recipe":
        kinds: Tables = {field.name: field.type for field in fields(cls)[1:]}
        check_known("table", tables, kinds)
        families = tables.get("features")
        if not isinstance(families, dict) or not families:
            raise SettingError("a recipe needs at least one [features.NAME] table")
        del kinds["features"]
        if isinstance(decision := tables.get("decision"), dict) and "rule" not in decision:
            tables = tables | {"decision": _with_rule(decision, list(decision), False)}
        features = {
            key: _settings(family(key).Config, f"features.{key}", table)
            for key, table in families.items()
        }
        others: Tables = {
            key: _settings(kind, key, tables.get(key, {})) for key, kind in kinds.items()
        }
        return cls(name, features=features, **others)

    @property
    def is_pairwise(self) -> bool:
        """Whether a score depends on its pair alone. It is then calibrated, and can be saved."""
        return self.validation.split == "pair"

    def is_dated(self, has_times: bool) -> bool:
        """Whether lists are for the time after the log's last moment."""
        return has_times and self.validation.predict == "later"

    def tables(self) -> Tables:
        """With every default spelt out."""
        tables = {key: value for key, value in vars(self).items() if key != "name"}
        return json.loads(json.dumps(tables, default=Settings.model_dump))

    def changed(self, changes: Mapping[str, object]) -> "Recipe":
        """Keys are paths such as `stacker.trees`. A list without a number means all its tables."""
        tables = self.tables()
        tables["when"] = {kind: each.unless_set(changes).model_dump() for kind, each in self.when}
        for key, value in changes.items():
            top, *path = key.split(".")
            check_known("table", [top], tables)
            if top == "features" and path:
                defaults = family(path[0]).Config().model_dump(mode="json")
                tables[top].setdefault(path[0], defaults)
            _assign(tables, [top, *path], value)
        given = [key.removeprefix("decision.") for key in changes if key.startswith("decision.")]
        if given:
            tables["decision"] = _with_rule(tables["decision"], given, "rule" in given)
        recipe = Recipe.from_tables(self.name, tables)
        split = recipe.validation.split
        refuse_changes(changes, _UNUSED_BY_SPLIT[split], f"the recipe splits by {split}")
        return recipe

    def adjusted(self, kinds: Iterable[str]) -> "Recipe":
        """For data of these kinds, with nothing left to adjust."""
        recipe = replace(self, when=Adjustments())
        for each in (getattr(self.when, kind) for kind in kinds):
            names = [name for name in recipe.features if name not in each.without]
            recipe = recipe.changed(each.settings)
            recipe = replace(recipe, features={name: recipe.features[name] for name in names})
        return recipe

    def as_toml(self) -> str:
        return tomli_w.dumps(self.tables())


def _with_rule(decision: Tables, given: list[str], is_rule_given: bool) -> Tables:
    """With the rule that reads the `given` settings."""
    needed = {name: _RULES_OF[name] for name in given if name in _RULES_OF}
    for rules in needed.values():
        if not is_rule_given and decision.get("rule") not in rules:
            decision = decision | {"rule": rules[0]}
    for name, rules in needed.items():
        if decision["rule"] not in rules:
            raise SettingError(f"decision.{name} has no effect under the rule {decision['rule']!r}")
    return decision


def refuse_changes(changes: Iterable[str] | None, unused: tuple[str, ...], cause: str) -> None:
    """`unused` are settings, or whole tables."""
    for key in changes or ():
        if key in unused or key.partition(".")[0] in unused:
            raise SettingError(f"the setting {key} has no effect: {cause}")


def merged_changes(settings: Mapping[str, object] | None, options: Tables) -> Tables:
    """A command's settings, and the changes that its other options stand for."""
    for key, value in (settings or {}).items():
        if key in options and options[key] != value:
            raise SettingError(f"{key} is given twice: as {value!r}, and as {options[key]!r}")
    return {**(settings or {}), **options}


def _assign(holder: Any, path: list[str], value: object) -> None:
    key, rest = path[0], path[1:]
    if isinstance(holder, list):
        if key.isdigit() and not (rest and 1 <= int(key) <= len(holder)):
            raise SettingError(f"give a number from 1 to {len(holder)} and a setting, not {key}")
        for table in [holder[int(key) - 1]] if key.isdigit() else holder:
            _assign(table, rest if key.isdigit() else path, value)
        return
    if not isinstance(holder, dict):
        raise SettingError(f"unknown setting {key!r}: what comes before it is not a table")
    check_known("setting", [key], holder)
    if rest:
        _assign(holder[key], rest, value)
    else:
        holder[key] = value


def _settings(kind: type[Settings], key: str, table: object) -> Settings:
    if not isinstance(table, Mapping):
        raise SettingError(f"expected a table of settings for {key}, not {table!r}")
    try:
        return kind(**table)
    except SettingError as error:
        raise SettingError(f"in [{key}], {error}") from None


def decision_changes(rule: str | None, share: float | None, threshold: float | None) -> Tables:
    """The recipe changes for a command's options. Only the rule "quota" goes with a share."""
    given = {"share": share, "threshold": threshold}
    values = {name: float(value) for name, value in given.items() if value is not None}
    if len(values) + (rule is not None) > 1 and (rule != "quota" or threshold is not None):
        raise SettingError("give only one of share, threshold and rule")
    changes: Tables = {"rule": rule or next(iter(values))} | values if rule or values else {}
    return {f"decision.{name}": value for name, value in changes.items()}


def load_recipe(
    name: str | Path, changes: Mapping[str, object] | None = None, seed: int | None = None
) -> Recipe:
    """A recipe that ships with the package, or a `.toml` file."""
    path = Path(name)
    if path.suffix.lower() != ".toml":
        shipped = {file.stem: file for file in Path(__file__).parent.glob("*.toml")}
        check_known("recipe", [str(name)], shipped)
        path = shipped[str(name)]
    try:
        recipe = Recipe.from_tables(path.stem, tomllib.loads(read_bytes(path).decode("utf-8-sig")))
    except (SettingError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(path, str(error)) from None
    return recipe.changed(
        merged_changes(changes, {} if seed is None else {"validation.seed": seed})
    )


def load_model_recipe(
    name: str | Path, changes: Mapping[str, object] | None, seed: int | None
) -> Recipe:
    """As `load_recipe`, for a model that will score pairs one at a time."""
    recipe = load_recipe(name, changes, seed)
    refuse_changes(changes, ("decision",), "only `run` cuts scores into a submission")
    if not recipe.is_pairwise:
        raise SettingError(
            f"the recipe {recipe.name} ranks each pair among all candidates at once, so it serves "
            "`run` and `ablate` only. A model needs default, fast, or another split by pair"
        )
    return recipe


def with_predict(settings: Mapping[str, object] | None, predict: str | None) -> Tables:
    """A command's settings, and the one that its option `predict` stands for."""
    return merged_changes(settings, {PREDICT: predict} if predict else {})


def check_predict(settings: Tables, has_times: bool) -> None:
    if PREDICT in settings and not has_times:
        raise SettingError("--predict needs times. Name their column with --time-column")
