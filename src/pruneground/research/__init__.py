"""Data sets, evaluation, experiments, training and generated rooms."""
