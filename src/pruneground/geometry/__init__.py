"""Plain data and maths."""
