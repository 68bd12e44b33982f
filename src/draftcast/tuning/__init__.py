"""Chooses and calibrates a plan on the user's labelled rows."""
