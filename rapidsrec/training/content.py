"""From the items' attributes to the one vector per item that the families call content."""

from dataclasses import replace
from functools import partial
from itertools import accumulate

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.entities import Attribute
from rapidsrec.embeddings.topics import ContentSettings, as_topics, learn_topics
from rapidsrec.errors import shorten
from rapidsrec.ops.backend import Array
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.tasks import cached

CONTENT_ATTRIBUTE = "content"


def with_content(dataset: Dataset, content: Array | None) -> Dataset:
    attributes = {} if content is None else {CONTENT_ATTRIBUTE: Attribute("vector", content)}
    return replace(dataset, items=replace(dataset.items, attributes=attributes))


def reduce_content(
    dataset: Dataset, settings: ContentSettings, context: Context
) -> tuple[Dataset, Bundle | None]:
    """Also gives the topics: None if the content is used as it is, and empty if it is left out."""
    content = dataset.graph.content
    if content is None or not settings.topics:
        return with_content(dataset, content), None
    widths = {name: each.values.shape[1] for name, each in dataset.items.attributes.items()}
    learn = partial(learn_topics, dataset.graph, settings, context, list(widths.values()))
    if not (topics := cached(context, "topics", settings, learn)):
        context.log("the content is left out: a user's items are no more alike in it than others")
        return with_content(dataset, None), topics
    if "scales" in topics:
        ends = zip(widths, accumulate(widths.values()), strict=True)
        if useless := [shorten(name) for name, end in ends if not topics["scales"][end - 1]]:
            context.log(
                f"left out, as a user's items are no more alike in it: {', '.join(useless)}"
            )

    def project() -> Bundle:
        with context.stage("content topics", 0, "items"):
            return {"rows": as_topics(content, topics)}

    return with_content(dataset, cached(context, "content", settings, project)["rows"]), topics
