"""The one exception that callers are expected to handle."""


class InputError(ValueError):
    """A file, sentence or option cannot be used. The message is one line that names the cause."""
