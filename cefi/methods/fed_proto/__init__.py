"""Training towards the federation's class means."""
