"""Kernel bodies written once for both devices.

A body is `body(first, last, *arguments)` and fills the outputs of items `first` to `last - 1`.
A CPU thread calls it with a long range, and a GPU thread with a single item. A body that
is marked with `team.body` gets a block of GPU threads for that item instead.
"""
