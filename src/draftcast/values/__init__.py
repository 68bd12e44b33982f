"""Values as people write them: reading them as a field's type, and finding them in a text."""
