"""Any causal chat model of the transformers library as a runtime."""
