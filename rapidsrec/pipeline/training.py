"""From a graph to a stacker: hold edges out, fit the families without them, and stack the columns.

Every model, and every family's columns of every split, is a task and an entry in the cache.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rapidsrec.backend import Array
from rapidsrec.bundle import Bundle, nested, under
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.data.split import Validation
from rapidsrec.features import Lesson, family
from rapidsrec.metrics import with_intervals
from rapidsrec.models.topics import as_topics, learn_topics
from rapidsrec.ops.csr import pair_keys
from rapidsrec.progress import Stages
from rapidsrec.recipes import Recipe
from rapidsrec.runtime import Pending, Runtime
from rapidsrec.settings import SettingError, Settings
from rapidsrec.stack.decision import Scored
from rapidsrec.stack.matrix import FeatureMatrix, Features
from rapidsrec.stack.stacker import Examples, Stacker

# The column by which the report buckets errors, if the recipe has it.
FIRST_STAGE = "lightgcn.variant1"

Configs = Mapping[str, Settings]


class NoColumnsError(SettingError):
    pass


def family_columns(
    name: str, config: Settings, learnt: list[Bundle], graph: Graph, pairs: Pairs, stages: Stages
) -> Bundle:
    return Features({name: config}, {name: learnt}, graph).matrix(pairs, stages).columns


class Training(ABC):
    """A split is known by its number, and the whole graph by None.

    `identity` is all that the graph depends on, for the cache.
    """

    calibrated: bool
    scoring_split: int | None  # whose models score new pairs

    def __init__(
        self,
        graph: Graph,
        splits: Sequence[Validation],
        recipe: Recipe,
        runtime: Runtime,
        identity: object,
    ) -> None:
        self.splits, self.recipe, self.runtime = splits, recipe, runtime
        self.stages, self.xp, self.seed = runtime.stages, graph.backend.xp, recipe.validation.seed
        self.identity, self._given = identity, graph
        self._graphs: dict[int | None, Graph] = {}
        self._lessons: dict[tuple[int | None, Lesson], Pending] = {}
        self.labels = self.joined([split.labels for split in splits])

    def joined(self, parts: list[Array]) -> Array:
        return self.xp.concatenate(parts)

    @abstractmethod
    def stack(self, examples: Examples) -> tuple[Stacker, Array]:
        """The stacker, and a score for each row of all splits that is `held_out`."""

    @property
    @abstractmethod
    def held_out(self) -> Array:
        """The rows of all splits that get a score from a model that has not trained on them."""

    @property
    @abstractmethod
    def judged(self) -> Array:
        """Of the `held_out` rows, a mask of the edges and their uniform non-edges."""

    @abstractmethod
    def metrics(self) -> dict[str, Any]:
        """The `validation` of metrics.json."""

    @cached_property
    def topics(self) -> Bundle | None:
        """None if the content is used as it is, and empty if it is left out."""
        if self._given.content is None or not self.recipe.content.topics:
            return None
        depends_on = [self.identity, self.recipe.content]
        topics = self.runtime.cache.load("topics", depends_on)
        if topics is None:
            topics = learn_topics(self._given, self.recipe.content, self.stages)
            self.runtime.cache.store("topics", depends_on, topics)
        if not topics:
            self.stages.say(
                "the content is left out: a user's items are no more alike in it than others"
            )
        return topics

    def graph(self, split: int | None) -> Graph:
        if split not in self._graphs:
            content = self._given.content if split is None else self.graph(None).content
            if split is None and self.topics is not None:
                with self.stages.stage("content topics", 0, "items"):
                    content = as_topics(content, self.topics) if self.topics else None
            given = self._given if split is None else self.splits[split].graph
            self._graphs[split] = replace(given, content=content)
        return self._graphs[split]

    def _graph_identity(self, split: int | None, uses_content: bool) -> list[object]:
        cut = self.recipe.validation
        without = None if split is None else [split, cut.split, cut.share]
        return [self.identity, self.seed, without, uses_content and self.recipe.content]

    def columns_identity(self, split: int | None, name: str, config: Settings) -> list[object]:
        lessons = family(name).lessons(config)
        uses_content = family(name).USES_CONTENT or any(each.uses_content for each in lessons)
        pairs = [self.recipe.validation.negatives, self.recipe.validation.most_positives]
        return [self._graph_identity(split, uses_content), pairs, name, config]

    def _subject(self, split: int | None) -> list[str]:
        if split is None or len(self.splits) == 1:
            return []
        return [f"fold {split + 1} of {len(self.splits)}"]

    def start(self, split: int | None, configs: Configs) -> dict[str, list[Pending]]:
        """Begin the families' models."""
        pending: dict[str, list[Pending]] = {name: [] for name in configs}
        for name, config in configs.items():
            lessons = family(name).lessons(config)
            for number, lesson in enumerate(lessons, 1):
                if (split, lesson) not in self._lessons:
                    depends_on = [self._graph_identity(split, lesson.uses_content), lesson.settings]
                    arguments = self.graph(split), lesson.settings, self.seed
                    which = [f"model {number} of {len(lessons)}"] * (len(lessons) > 1)
                    with self.stages.about(*self._subject(split), *which):
                        started = self.runtime.start(name, depends_on, lesson.train, *arguments)
                    self._lessons[split, lesson] = started
                pending[name].append(self._lessons[split, lesson])
        return pending

    def learnt(self, split: int | None, configs: Configs) -> dict[str, list[Bundle]]:
        return {k: [wait() for wait in waits] for k, waits in self.start(split, configs).items()}

    def scoring_features(self, configs: Configs) -> Features:
        return Features(configs, self.learnt(self.scoring_split, configs), self.graph(None))

    def forget_splits(self) -> None:
        """Free what scoring does not need."""
        self._lessons = {k: v for k, v in self._lessons.items() if k[0] == self.scoring_split}
        self._graphs = {split: graph for split, graph in self._graphs.items() if split is None}

    def examples(self, then_score: bool = False) -> Examples:
        """The columns of every split. With `then_score`, workers go on to the scoring models."""
        configs, numbers = self.recipe.features, range(len(self.splits))
        keys = {(n, k): self.columns_identity(n, k, configs[k]) for n in numbers for k in configs}
        found = {task: self.runtime.cache.load("columns", key) for task, key in keys.items()}
        missing = [task for task, columns in found.items() if columns is None]
        for number, name in missing:
            self.start(number, {name: configs[name]})
        if then_score and self.runtime.cluster:
            self.start(self.scoring_split, configs)
        pending = {}
        missing.sort(key=lambda task: bool(family(task[1]).lessons(configs[task[1]])))
        for number, name in missing:  # those that wait for no model come first
            learnt = self.learnt(number, {name: configs[name]})[name]
            arguments = name, configs[name], learnt, self.graph(number), self.splits[number].pairs
            with self.stages.about(*self._subject(number)):
                pending[number, name] = self.runtime.start(
                    "columns", keys[number, name], family_columns, *arguments
                )
        found |= {task: wait() for task, wait in pending.items()}
        parts = [
            {k: v for name in configs for k, v in (found[n, name] or {}).items()} for n in numbers
        ]
        if not parts[0]:
            raise NoColumnsError("the recipe gives no feature columns for this data")
        groups = [
            split.pairs.users + n * self._given.user_count for n, split in enumerate(self.splits)
        ]
        return Examples(FeatureMatrix.joined(parts), self.labels, self.joined(groups))

    @property
    def stacker_identity(self) -> list[object]:
        recipe = self.recipe
        families = [self.columns_identity(None, *named) for named in recipe.features.items()]
        return [families, recipe.validation, recipe.stacker]

    def validate(self, then_score: bool = False) -> None:
        """Set `stacker`, and the held-out rows' `scores` and `first_stage` scores."""
        stored = self.runtime.cache.load("stacker", self.stacker_identity)
        if stored is None:
            examples = self.examples(then_score)
            stacker, scores = self.stack(examples)
            stored = nested(stacker=stacker.parts, loss=self._losses()) | {"scores": scores}
            if FIRST_STAGE in examples.features.columns:
                stored["first_stage"] = examples.features.columns[FIRST_STAGE][self.held_out]
            self.runtime.cache.store("stacker", self.stacker_identity, stored)
        self.stacker, self.scores = Stacker(under("stacker", stored)), stored["scores"]
        self.first_stage, self.losses = stored.get("first_stage"), under("loss", stored)

    def _losses(self) -> Bundle:
        """The training curves of the first split's models."""
        return {
            f"{name} {number}": model["loss"]
            for name, models in self.learnt(0, self.recipe.features).items()
            for number, model in enumerate(models, 1)
            if "loss" in model
        }

    @cached_property
    def readers(self) -> Array:
        """Of each held-out row's item, in its split's graph."""
        counts = [split.graph.reads.T.degrees[split.pairs.items] for split in self.splits]
        return self.joined(counts)[self.held_out]

    def validation_rows(self) -> Scored:
        """The judged rows, on which a threshold can be chosen."""
        rows = self.held_out[self.judged]
        users, items = (
            self.joined([getattr(split.pairs, side) for split in self.splits])[rows]
            for side in ("users", "items")
        )
        degrees, keys = self._given.reads.degrees[users], pair_keys(users, items, 1 << 32)
        return Scored(self.scores[self.judged], self.labels[rows], degrees, keys.astype(np.int64))

    def _measure(self, rows: Array, threshold: float) -> dict[str, Any]:
        """Among these of the held-out rows."""
        labels, scores = self.labels[self.held_out][rows], self.scores[rows]
        return with_intervals(labels, scores, threshold, self.stages.engine.auc(labels, scores))
