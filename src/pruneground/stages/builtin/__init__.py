"""The built-in stages, and the scorer that ranks objects for them."""
