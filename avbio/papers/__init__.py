"""The two papers' systems, as published."""
