"""From a scan to its rooms and named objects: the work that is done once and cached."""
