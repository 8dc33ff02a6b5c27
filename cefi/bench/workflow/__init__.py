"""What Snakemake's rules call: commands, resources, and the process of a job."""
