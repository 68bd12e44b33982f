"""Runs requests on a server: an open engine such as vLLM, or any OpenAI-compatible API."""
