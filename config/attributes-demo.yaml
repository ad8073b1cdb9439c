# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# A small synthetic badge decides every label. One model learns where to look, and the other sees
# the whole image at the same crop size. It needs no download.
# snakemake --cores 2 --configfile config/attributes-demo.yaml
datasets:
  badges:
    task: attributes
    synthetic: badges  # draws synthetic/badges/ if it is absent; remove this for your own data
    train: synthetic/badges/train.csv
    val: synthetic/badges/val.csv
    test: synthetic/badges/test.csv
    class_names: synthetic/badges/classes.txt
    attribute_names: synthetic/badges/attributes.txt

runs:
  learned: &shrunk
    dataset: badges
    model: spatial_transformer
    weights: none
    backbone: small
    endpoint: stage3
    image_size: [64, 64]
    central_fraction: 1
    augment: {flip: false}
    transformers: 1
    crop_size: [16, 16]
    window_scale: 0.4
    localiser_width: 32
    attribute_weight: 4
    dropout: 0
    batch_size: 32
    optimizer: adam
    learning_rate: 0.003
    learning_rate_multipliers: {localiser: 0.5}
    schedule: cosine
    steps: 800

  whole:
    <<: *shrunk
    windows: fixed
    window_scale: 1

results_dir: results-attributes-demo
