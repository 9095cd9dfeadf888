"""Upgrades of older stored formats, applied on read. The store itself is never modified.

No other package knows an older format. Each module upgrades one kind of stored document.
"""
