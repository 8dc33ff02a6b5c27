"""Ensemble distillation in the style of FedDF."""
