"""Formats tables, figures and pages. No result is computed here."""
