"""What each route takes, as a query string or as JSON, and how a `Model` answers it.

Ids reach the model only inside lists, since it would take a lone string for the name of a file.
"""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from rapidsrec.api.keywords import Compared, Quality
from rapidsrec.api.model import Model

MOST_IDS, LONGEST_LIST, LONGEST_HISTORY, MOST_CONDITIONS = 10_000, 1000, 1000, 100

Id = Annotated[str, StringConstraints(min_length=1, max_length=1000)]
Condition = Annotated[str, StringConstraints(pattern="=", max_length=1000)]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    def answer(self, model: Model) -> dict[str, Any]:
        raise NotImplementedError


class _ForList(Question):
    k: int = Field(20, ge=1, le=LONGEST_LIST)
    allow: list[Id] | None = Field(None, max_length=MOST_IDS, description="List only these items")
    bar: list[Id] | None = Field(None, max_length=MOST_IDS, description="Never list these items")
    where: list[Condition] = Field([], max_length=MOST_CONDITIONS, description="COLUMN=VALUE")

    def _options(self) -> dict[str, Any]:
        where: dict[str, list[str]] = {}
        for column, _, value in (each.partition("=") for each in self.where):
            where.setdefault(column, []).append(value)
        return {"k": self.k, "allow": self.allow, "bar": self.bar, "where": where or None}


class Recommend(_ForList):
    """The best items for a user, or for a visitor who has these items, in this order."""

    user: Id | None = None
    items: list[Id] | None = Field(None, max_length=LONGEST_HISTORY)
    repeats: bool = False
    quality: Quality | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.user is None) == (self.items is None):
            raise ValueError("give either user or items")
        return self

    def answer(self, model: Model) -> dict[str, Any]:
        options = self._options()
        options.update(repeats=self.repeats, quality=self.quality)
        if self.user is None:
            rows = model.recommend_for(self.items or [], **options)
        else:
            rows = model.recommend([self.user], **options)
        return {"items": rows.drop(columns="user").to_dict("records")}


class Similar(_ForList):
    """The items that are most like this one."""

    item: Id
    by: Compared = "both"

    def answer(self, model: Model) -> dict[str, Any]:
        rows = model.similar_items([self.item], by=self.by, **self._options()).drop(columns="item")
        return {"items": rows.rename(columns={"similar": "item"}).to_dict("records")}


class Score(Question):
    """The chance that the user takes each item, if half of all pairs were true."""

    user: Id
    items: list[Id] = Field(min_length=1, max_length=MOST_IDS)

    def answer(self, model: Model) -> dict[str, Any]:
        return {"scores": model.score([self.user], self.items).tolist()}


class Explain(Question):
    """Why a pair scores as it does."""

    user: Id
    item: Id

    def answer(self, model: Model) -> dict[str, Any]:
        return model.explain(self.user, self.item)


QUESTIONS = (Recommend, Similar, Score, Explain)
