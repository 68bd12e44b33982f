"""An OpenAI-compatible server over a `Generator`; `app.create_app` builds it."""
