"""Feature families. A recipe's table `[features.NAME]` configures the module NAME in this package.

A family module defines `Config` and `columns`, and whatever else it needs of the class `Family`.
No family names a relation: it asks the graph for all relations among users, or among items.
"""
