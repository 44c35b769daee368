"""One pass over a recording: frames and sound go in, and an observation comes out."""
