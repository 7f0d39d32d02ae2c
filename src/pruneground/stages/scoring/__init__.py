"""The learned scorer that the built-in pruner and grounder share."""
