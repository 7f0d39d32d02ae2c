"""Generated rooms, for the demo, tests and training."""
