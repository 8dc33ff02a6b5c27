"""The tables and figures of our own results. A table with no rows is left out of a report."""
