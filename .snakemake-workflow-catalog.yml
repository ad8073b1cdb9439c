# How the Snakemake workflow catalog shows this workflow.
usage:
  mandatory-flags:
    desc: >-
      No flag is needed. Install the `pairsight` package beside Snakemake, since the Snakefile
      imports it. `pairsight init DIR` deploys the workflow with its environments and DVC stages.
    flags: ""
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
