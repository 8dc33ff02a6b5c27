"""Each device answers with its own model."""
