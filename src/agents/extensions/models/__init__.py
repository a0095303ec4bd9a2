"""Models at the import paths that the OpenAI Agents SDK gives them."""
