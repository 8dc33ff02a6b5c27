"""Fed-ET (Cho et al., 2022) and the federated-learning baselines beside it."""
