"""The steps from a method's scores to the answer that a user gets."""
