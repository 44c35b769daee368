"""Evidence that lips and voice belong together, their offset, and the verdict."""
