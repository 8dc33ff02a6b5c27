"""Cooperation between devices: the channel, alignment, teachers and output layers."""
