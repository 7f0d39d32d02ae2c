"""Answers in the file's own frame, and their pictures."""
