"""Long recordings: the offset over time, its repair, and who speaks when."""
