"""A user's model and inputs, of whatever library, as tensors that a method can read."""
