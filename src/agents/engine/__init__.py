"""The engine: a log of records, a pure choice of the next step, and one driver. All private.

Read `records`, `state`, `steps` and `driver`, in that order. docs/architecture.md has the map.
"""
