"""Helps a reader choose a method: advice, a picture and tables, all computed from the results."""
