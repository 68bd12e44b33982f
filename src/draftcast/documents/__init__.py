"""Files as text with positions. Worker processes import from here, so it imports nothing."""
