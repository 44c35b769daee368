"""The HTTP service: arguments, limits and answers only."""
