"""One module for each kind of job: read the upstream folders, call the library, write."""
