"""The paper's protocol, with an alignment in closed form and a calibrated rule."""
