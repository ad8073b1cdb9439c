# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# Market-1501 on two CPU cores: ResNet-18 at 128x64. docs/models.md has the results.
# Unpack Market-1501 so that data/market1501/ holds bounding_box_train/, bounding_box_test/ and query/.
datasets:
  market1501:
    train: data/market1501
    val_fraction: 0.05

runs:
  embedding: &recipe
    dataset: market1501
    model: embedding
    backbone: resnet18
    last_stride: 1
    image_size: [128, 64]
    batch_size: 32
    epochs: 5
    augment: {erase: 0}  # it only pays in a long run
    validate_every: 960
  hybrid:
    <<: *recipe
    model: hybrid
  finetuned: &finetuned
    dataset: market1501
    model: finetuned
  finetuned_short:
    <<: *finetuned
    epochs: 6
    freeze: [backbone/stem, backbone/layer1]
  finetuned_long:
    <<: *finetuned
    epochs: 21
    grow: [0.5, 0.5, 0.75, 1]
    augment: {erase: 0.5}
    learning_rate: 0.015
  rescored:
    dataset: market1501
    model: rescorer
    base: finetuned_long
    epochs: 16
    learning_rate: 0.01

results_dir: results-market1501-cpu
