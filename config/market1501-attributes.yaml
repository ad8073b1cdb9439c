# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# The spatial transformer on Inception v3, on two CPU cores: see docs/attributes.md.
# Each table has `image`, `identity`, `age` and Market-1501's 26 other attributes, coded 1 and 2.
datasets:
  market:
    task: attributes
    train: datasets/market1501/train.csv
    test: datasets/market1501/test.csv
    val_fraction: 0.05
    columns: {label: age}
    yes_value: "2"

runs:
  inception_v3:
    dataset: market
    model: spatial_transformer
    backbone: inception_v3
    endpoint: Mixed_6d
    image_size: [128, 64]
    crop_size: [112, 64]
    central_fraction: 1
    window_scale: 0.8
    freeze: [localiser/backbone, branch*/Conv2d*]
    attribute_weight: 10
    batch_size: 32
    optimizer: adam
    learning_rate: 0.005
    learning_rate_multipliers: {localiser: 0.01, branch*: 0.2}
    schedule: {name: cosine, warmup: 0.1}
    steps: 500
    validate_every: 0

results_dir: results-market1501-attributes
