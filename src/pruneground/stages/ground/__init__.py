"""Grounders: a description and a region give objects."""
