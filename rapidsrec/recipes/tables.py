"""The tables of a recipe that belong to no family or model."""

from typing import Literal

from rapidsrec.ranking.trees import TreeSettings
from rapidsrec.retrieval.retriever import RetrievalSettings
from rapidsrec.runtime.settings import MAX_SEED, Settings, within

# One fold of this many edges is enough. From a larger one, a sample of the users gives the rows.
AMPLE_EDGES = 200_000


class ValidationSettings(Settings):
    split: Literal["pair", "row"] = "pair"
    # With times: what follows the log's last moment, or each user's next event.
    predict: Literal["later", "next"] = "later"
    share: float = within(0.001, 0.5, default=0.1)
    positives: int = within(1, 10**9, default=100_000)  # wanted of all folds of a split by pair
    negatives: int = within(1, 20, default=1)  # per positive, in a split by pair
    seed: int = within(0, MAX_SEED, default=202)

    @property
    def most_positives(self) -> int:
        """Of one fold."""
        return max(AMPLE_EDGES, self.positives)


class RankingSettings(RetrievalSettings, TreeSettings):
    lists: int = within(10, 10**7, default=20_000)  # to train on, of all folds
    kept_negatives: float = within(0.001, 1, default=0.25)
    learning_rate: float = within(1e-4, 1, default=0.08)
    max_depth: int = within(1, 16, default=6)
    colsample_bytree: float = within(0.01, 1, default=0.4)


class DecisionSettings(Settings):
    rule: Literal["auto", "share", "threshold", "validation", "degree", "quota"] = "auto"
    share: float = within(0, 1, default=0.5)
    threshold: float = within(0, 1, default=0.5)
    degree_groups: int = within(1, 100, default=4)
