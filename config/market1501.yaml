# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# The full recipes: ResNet-50 at 256x128, for one to four GPUs. All are untrained: none has run on a GPU.
# Unpack Market-1501 so that data/market1501/ holds bounding_box_train/, bounding_box_test/ and query/.
datasets:
  market1501:
    train: data/market1501
    val_fraction: 0.05

runs:
  embedding: &recipe
    dataset: market1501
    model: embedding
    batch_size: 64
    epochs: 120
    learning_rate: 0.001
    precision: mixed_float16
  hybrid:
    <<: *recipe
    model: hybrid
  finetuned:
    dataset: market1501
    model: finetuned
    backbone: resnet50
    last_stride: 1
    image_size: [256, 128]
    grow: [0.5, 0.75, 1, 1]
    matcher: {channels: null}
    augment: {erase: 0.5}
    batch_size: 128
    epochs: 60
    learning_rate: 0.01
    precision: mixed_float16
  rescored:
    dataset: market1501
    model: rescorer
    base: finetuned

results_dir: results-market1501
