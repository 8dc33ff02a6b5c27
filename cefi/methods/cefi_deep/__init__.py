"""Federated distillation of density ratios into whole networks."""
