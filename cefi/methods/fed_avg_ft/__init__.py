"""FedAvg, and then each client's own training."""
