"""A scene that changes: frames come in, objects keep their ids, and people correct names."""
