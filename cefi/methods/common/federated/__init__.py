"""Federated learning in rounds, which Fed-ET and FedAvg share."""
