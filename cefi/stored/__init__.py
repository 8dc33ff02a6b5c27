"""The files that a member keeps: its layers, and its record of what it has released."""
