"""Each device learns its own labels for the shared set."""
