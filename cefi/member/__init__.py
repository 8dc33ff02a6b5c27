"""One organisation in a real federation: its own process, with its own model and data alone."""
