"""What the Snakemake rules call: the plan of a config, and one function for each job."""
