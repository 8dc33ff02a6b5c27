"""`cefi_moments`: cooperation from class means, in one exchange and with no gradient step."""
