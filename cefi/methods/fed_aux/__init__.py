"""A rival in the style of FedAUX."""
