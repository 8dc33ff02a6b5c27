"""The paper's method (Sec. III)."""
