"""Evidence that lips and voice belong together, its fusion, and the verdict."""
