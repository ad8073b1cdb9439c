# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# The demo: two shrunk models on synthetic pedestrians, from random weights. It needs no download.
# config/README.md lists every key, and docs/own-data.md shows how to bring your own.
datasets:
  demo:
    synthetic: pedestrians  # draws data/demo/ if it is absent; remove this for your own data
    train: data/demo/train.csv
    val: data/demo/val.csv
    test: data/demo/test.csv
    query: data/demo/query.csv
    gallery: data/demo/gallery.csv

runs:
  contrastive:
    dataset: demo
    model: ContrastiveModel
    weights: none  # `imagenet` downloads pretrained weights
    endpoint: Mixed_3c
    image_size: [64, 32]
    sampler: identities
    optimizer: adam
    steps: 300
    seed: 0

  dcsl:
    dataset: demo
    model: DCSL_inception_v1
    weights: none
    endpoint: Mixed_3c
    image_size: [64, 32]
    width: 64
    sampler: identities
    optimizer: adam
    steps: 300
    seed: 0

results_dir: results
