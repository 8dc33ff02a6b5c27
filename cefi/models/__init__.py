"""Heads, tails, frozen encoders and the training loop."""
