"""Pictures of answers, for people."""
