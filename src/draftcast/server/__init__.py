"""OpenAI's and Anthropic's APIs over a `Generator`; `app.create_app` builds it."""
