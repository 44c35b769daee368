"""Voice and face experts, their fusion, and the gallery."""
