"""Attacks on what a party of a federation receives, and the measures of their success."""
