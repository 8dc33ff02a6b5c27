"""Federated distillation in the style of DS-FL."""
