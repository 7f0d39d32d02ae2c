"""From points to named objects."""
