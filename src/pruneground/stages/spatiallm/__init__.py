"""The paper's LLM-Grounder: SpatialLM, and the grounders that use it. Needs the `llm` extra."""
