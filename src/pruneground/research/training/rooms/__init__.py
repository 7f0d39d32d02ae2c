"""Make endless labelled scans, from real objects and furniture models in real layouts."""
