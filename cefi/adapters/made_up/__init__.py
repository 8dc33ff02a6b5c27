"""A shared set for tables that have none: each site makes rows up from a noisy summary."""
