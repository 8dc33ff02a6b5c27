"""How participants work together: each runs a method's code, and all that crosses is a message."""
