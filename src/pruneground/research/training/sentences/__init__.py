"""Sentences generated from true layouts, for what the real ones cover thinly."""
