"""From a sentence to what it says about objects."""
