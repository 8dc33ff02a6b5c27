"""Distillation of the devices' mean logits, in rounds."""
