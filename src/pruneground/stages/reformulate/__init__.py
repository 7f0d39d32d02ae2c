"""Reformulators: a sentence and a region give a description."""
