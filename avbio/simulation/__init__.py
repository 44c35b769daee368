"""Simulated cameras, rooms and photo attacks, for training and for evaluation."""
