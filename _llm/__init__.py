"""Talk to LLMs: a client for each provider, the conversation loop with its tools, and Aider."""
