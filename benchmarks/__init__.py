"""Our stages beside plain renderings of the paper and beside other libraries, in one run."""
