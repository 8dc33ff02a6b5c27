"""From a suite file to a graph of jobs. Imports nothing that Snakemake does not bring."""
