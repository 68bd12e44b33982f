"""Runs requests on a server: vLLM, SGLang, llama-server, Ollama, or any OpenAI-compatible API."""
