"""A rival in the style of AFL."""
