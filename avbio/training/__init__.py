"""The recipes that build every bundled model, and that users run on their own recordings."""
