"""The benchmark: a suite is planned, run as jobs, collected and reported."""
