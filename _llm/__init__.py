"""Clients for the LLM providers, and Python functions as their tools."""
