"""Recognise things by sight, with a model that matches pictures to words: the `open` extra."""
