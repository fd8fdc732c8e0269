"""The data model: entities with attributes, relations, events, and the graph that they make."""
