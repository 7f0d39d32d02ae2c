"""The three stages that answer a sentence, and the search for its room."""
