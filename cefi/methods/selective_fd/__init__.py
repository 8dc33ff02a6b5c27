"""A rival in the style of Selective-FD."""
