"""Training towards prototypes that the leader learns to keep apart."""
