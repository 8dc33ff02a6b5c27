"""The paper's reference with one encoder for all."""
