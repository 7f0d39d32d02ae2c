"""Pruners: a sentence and a scan give a region."""
