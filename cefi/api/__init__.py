"""Federated inference among your own models, without the benchmark around it."""
