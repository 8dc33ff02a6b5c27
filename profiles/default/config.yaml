# Snakemake reads this by itself. The cache's own records say what is outdated (docs/cache.md).
# Snakemake's other triggers would run all again in a new conda environment, or after data move.
rerun-triggers: [mtime, code]
