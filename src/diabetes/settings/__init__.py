"""Frozen, validated settings: all that the code below the Hydra boundary sees of a config."""
