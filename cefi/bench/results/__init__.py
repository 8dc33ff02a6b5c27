"""A suite's results folder: its format, and how it is collected and merged."""
