# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# A shrunk classifier on synthetic shapes, from random weights. It needs no download.
# snakemake --cores 2 --configfile config/classify-demo.yaml
datasets:
  shapes:
    task: classify
    synthetic: shapes  # draws synthetic/shapes/ if it is absent; remove this for your own data
    train: synthetic/shapes/labels.csv  # or a folder per class; val and test are split from it

runs:
  classifier:
    dataset: shapes
    model: inception_v3_classifier
    weights: none
    backbone: small
    endpoint: stage3
    auxiliary_endpoint: stage2
    image_size: [48, 48]
    batch_size: 32
    learning_rate: 0.005
    schedule: cosine
    steps: 500

results_dir: results-classify-demo
