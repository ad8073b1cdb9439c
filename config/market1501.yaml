# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# The full modern recipe: ResNet-50 at 256x128, for one to four GPUs. It has never run on a GPU.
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

results_dir: results-market1501
