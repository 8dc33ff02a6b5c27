"""Federated distillation of density ratios."""
