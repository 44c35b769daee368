"""A verdict while the camera runs."""
