"""Data sets: the common form, the publishers' formats, and users' own files."""
