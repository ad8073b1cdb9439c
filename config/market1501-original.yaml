# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# The original script's recipe at its full size, for four GPUs. It has never run on a GPU.
# Unpack Market-1501 so that data/market1501/ holds bounding_box_train/, bounding_box_test/ and query/.
datasets:
  market1501:
    train: data/market1501
    val_fraction: 0.05

runs:
  original:
    dataset: market1501
    model: MultiHeadAttentionBaseModel_set_share_softmax
    sampler: listed  # 20 + 6 positive and 80 negative pairs for each image
    batch_size: 200
    epochs: 10
    batch_norm_momentum: 0.9997
    sync_batch_norm: false
    evaluation:
      shortlist: 500  # `all` scores 53.6 million pairs, as the original did

results_dir: results-market1501-original
