"""From attributes to the one vector per item, or per user, that the families call content."""

from dataclasses import replace
from functools import partial
from itertools import accumulate

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.entities import Attribute, Entity, EntityName, as_matrix
from rapidsrec.embeddings.topics import ContentSettings, as_topics, learn_topics
from rapidsrec.errors import shorten
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.tasks import cached

CONTENT_ATTRIBUTE = "content"
_NO_SIGNAL = {
    "item": "a user's items are no more alike",
    "user": "an item's users are no more alike",
}

# An entity is absent if its content is used as it is, and its topics are empty if that is left out.
Topics = dict[EntityName, Bundle]


def with_content(entity: Entity, content: Array | None) -> Entity:
    attributes = {} if content is None else {CONTENT_ATTRIBUTE: Attribute("vector", content)}
    return replace(entity, attributes=attributes)


def _reduced(
    entity: Entity, name: EntityName, edges: Csr, settings: ContentSettings, context: Context
) -> tuple[Entity, Bundle]:
    content, key = as_matrix(entity.attributes), [name, settings]
    widths = [each.values.shape[1] for each in entity.attributes.values()]
    learn = partial(learn_topics, edges, content, settings, context, widths)
    if not (topics := cached(context, "topics", key, learn)):
        context.log(f"the content is left out: {_NO_SIGNAL[name]} in it than others")
        return replace(with_content(entity, None), terms={}), topics
    is_used = [
        bool(topics["scales"][n - 1]) if "scales" in topics else 1 for n in accumulate(widths)
    ]
    titles = zip(entity.attributes, is_used, strict=True)
    if useless := [shorten(title) for title, used in titles if not used]:
        context.log(f"left out, as {_NO_SIGNAL[name]} in it: {', '.join(useless)}")

    def project() -> Bundle:
        with context.stage("content topics", 0, "rows"):
            return {"rows": as_topics(content, topics)}

    reduced = with_content(entity, cached(context, "content", key, project)["rows"])
    return replace(reduced, terms={n: t for n, t in entity.terms.items() if is_used[n]}), topics


def reduce_content(
    dataset: Dataset, settings: ContentSettings, context: Context
) -> tuple[Dataset, Topics]:
    edges, topics = dataset.graph.interactions, Topics()
    for name, entity in dataset.entities.items():
        if entity.attributes and settings.topics:
            to_it = edges if name == "item" else edges.T
            entity, topics[name] = _reduced(entity, name, to_it, settings, context)
        else:
            entity = with_content(entity, as_matrix(entity.attributes))
        dataset = dataset.with_entity(name, entity)
    return dataset, topics
