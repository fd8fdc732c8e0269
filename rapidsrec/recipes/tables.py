"""The tables of a recipe that belong to no family or model."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import Field

from rapidsrec.ranking.trees import TreeSettings
from rapidsrec.retrieval.retriever import RetrievalSettings
from rapidsrec.runtime.settings import MAX_SEED, Settings, within

# One fold of this many edges is enough. From a larger one, a sample of the users gives the rows.
AMPLE_EDGES = 200_000
MOST_NEGATIVES = 20
FEWEST_LISTS, MOST_LISTS = 20_000, 60_000  # for "auto", which takes two for each user


class ValidationSettings(Settings):
    split: Literal["pair", "row"] = "pair"
    # With times: what follows the log's last moment, or each user's next event.
    predict: Literal["later", "next"] = "later"
    share: float = within(0.001, 0.5, default=0.1)
    positives: int = within(1, 10**9, default=100_000)  # wanted of all folds of a split by pair
    negatives: int = within(1, MOST_NEGATIVES, default=1)  # per positive, in a split by pair
    fewest_negatives: int = within(0, 10**9, default=0)  # of all folds; it raises `negatives`
    seed: int = within(0, MAX_SEED, default=202)

    @property
    def most_positives(self) -> int:
        """Of one fold."""
        return max(AMPLE_EDGES, self.positives)


class RankingSettings(RetrievalSettings, TreeSettings):
    lists: Annotated[int, Field(ge=10, le=10**7)] | Literal["auto"] = FEWEST_LISTS  # of all folds
    without: tuple[str, ...] = Field(default=(), strict=False)  # families that only the scorer uses
    kept_negatives: float = within(0.001, 1, default=0.25)
    network_steps: int = within(0, 1_000_000, default=0)  # at most, of a network in place of trees
    learning_rate: float = within(1e-4, 1, default=0.08)
    max_depth: int = within(1, 16, default=6)
    colsample_bytree: float = within(0.01, 1, default=0.4)

    def list_count(self, users: int) -> int:
        """How many to train on."""
        return min(max(2 * users, FEWEST_LISTS), MOST_LISTS) if self.lists == "auto" else self.lists


class DecisionSettings(Settings):
    rule: Literal["auto", "share", "threshold", "validation", "degree", "quota"] = "auto"
    share: float = within(0, 1, default=0.5)
    threshold: float = within(0, 1, default=0.5)
    degree_groups: int = within(1, 100, default=4)


class Adjustment(Settings):
    """Changes to a recipe for one kind of data."""

    without: tuple[str, ...] = Field(default=(), strict=False)  # families
    settings: dict[str, Any] = Field(default_factory=dict)  # as for --set

    def unless_set(self, keys: Collection[str]) -> "Adjustment":
        """Less what a user's own changes to these settings would contradict."""
        named = {key.split(".")[1] for key in keys if key.startswith("features.")}
        paths = [re.sub(r"\.\d+\b", "", key) + "." for key in keys]  # less places in lists
        return Adjustment(
            without=tuple(name for name in self.without if name not in named),
            settings={k: v for k, v in self.settings.items() if not f"{k}.".startswith((*paths,))},
        )


class Adjustments(Settings):
    times: Adjustment = Adjustment()  # where events have them
    next: Adjustment = Adjustment()  # where the folds hold out each user's last events
    one_type: Adjustment = Adjustment()  # of node
    large: Adjustment = Adjustment()  # where long paths would be sampled
