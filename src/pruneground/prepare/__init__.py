"""From a scan to its frame and objects: the work that is done once and cached."""
