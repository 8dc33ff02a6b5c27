"""Measurements beyond accuracy."""
