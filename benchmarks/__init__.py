"""Measurements of the library and the workflow: time, memory, and what a member gains."""
