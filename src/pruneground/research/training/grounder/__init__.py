"""Train the paper's LLM-Grounder: detection first, and then grounding. Needs the `llm` extra."""
