"""One model on all the private data. The benchmark trains it, so it has no class."""
