"""Challenge phrases: drawing them, and hearing whether they were spoken."""
