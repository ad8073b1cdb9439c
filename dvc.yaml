# Snakemake owns the graph. DVC versions what goes in and what comes out.
stages:
  inputs:
    cmd: pairsight record-inputs
    always_changed: true
    outs:
      - .pairsight/inputs.json
  workflow:
    cmd: snakemake --cores all --rerun-incomplete
    deps:
      - .pairsight/inputs.json
      - Snakefile
      - workflow
    params:
      - config/config.yaml:
    # `persist` keeps the outputs in place, so that Snakemake redoes only what changed.
    outs:
      - results:
          persist: true
    metrics:
      - results-summary/metrics.json:
          persist: true
    plots:
      - results-summary/curves.csv:
          persist: true
          template: workflow/report/curves.json
          x: step
          y: loss
artifacts:
  results:
    path: results
    type: model
    desc: Each run's model and metrics, and the report
