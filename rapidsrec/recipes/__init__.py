"""Recipes: TOML files that list feature families and configure the stacker and the decision."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rapidsrec.data.split import ValidationSettings
from rapidsrec.data.text import read_bytes
from rapidsrec.errors import InputError
from rapidsrec.features import family
from rapidsrec.models.topics import ContentSettings
from rapidsrec.settings import SettingError, Settings, check_known
from rapidsrec.stack.decision import DecisionSettings
from rapidsrec.stack.stacker import StackerSettings


@dataclass(frozen=True)
class Recipe:
    name: str
    validation: ValidationSettings
    content: ContentSettings
    features: dict[str, Settings]
    stacker: StackerSettings
    decision: DecisionSettings

    def __post_init__(self) -> None:
        if self.decision.rule == "auto" and self.validation.split != "pair":
            raise SettingError('the rule "auto" needs calibrated scores, and so split = "pair"')


def _recipe(name: str, tables: dict[str, Any]) -> Recipe:
    check_known("table", tables, ("validation", "content", "features", "stacker", "decision"))
    families = tables.get("features")
    if not isinstance(families, dict) or not families:
        raise SettingError("a recipe needs at least one [features.NAME] table")
    return Recipe(
        name,
        ValidationSettings.from_table(tables.get("validation", {})),
        ContentSettings.from_table(tables.get("content", {})),
        {key: family(key).Config.from_table(table) for key, table in families.items()},
        StackerSettings.from_table(tables.get("stacker", {})),
        DecisionSettings.from_table(tables.get("decision", {})),
    )


def load_recipe(name: str | Path) -> Recipe:
    """A recipe that ships with the package, or a `.toml` file."""
    path = Path(name)
    if path.suffix.lower() != ".toml":
        shipped = {file.stem: file for file in Path(__file__).parent.glob("*.toml")}
        check_known("recipe", [str(name)], shipped)
        path = shipped[str(name)]
    try:
        return _recipe(path.stem, tomllib.loads(read_bytes(path).decode("utf-8-sig")))
    except (SettingError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(path, str(error)) from None
