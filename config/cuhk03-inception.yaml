# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# The original pair matchers on real ImageNet Inceptions, on two CPU cores: see docs/models.md.
# scripts/pair_list.py writes the pair list from a list of `path,identity,camera`. The test stays
# such a list, of other people, because its matches must cross cameras.
datasets:
  cuhk03:
    root: data/cuhk03/labeled
    train: data/cuhk03/train-pairs.csv
    test: data/cuhk03/cuhk03-test.csv
    val_fraction: 0.1

runs:
  # Each preset freezes its backbone and starts by comparing. These keys shrink and sharpen it.
  DCSL: &shrunk
    dataset: cuhk03
    model: DCSL
    endpoint: Mixed_6a  # later layers know more of objects, and less of colours
    image_size: [160, 80]
    width: 64
    augment: {flip: true}  # a pair list has no cameras, across which to show that this is harmless
    losses: {pair: 1, match: 0.5}
    optimizer: muon
    learning_rate: 0.02
    schedule: {name: polynomial, warmup: 0.05}
    weight_decay: 0.01
    steps: 1200
    evaluation: {protocol: single_shot}

  # Its last two blocks learn too.
  DCSL_inception_v4:
    <<: *shrunk
    model: DCSL_inception_v4
    freeze: [backbone/Conv2d_*, backbone/Mixed_3a, backbone/Mixed_4a, "backbone/Mixed_5[a-d]"]
    losses: {pair: 1, match: 0.5, circle: 0.125}
    steps: 1500
    validate_every: 300

  attention:
    <<: *shrunk
    model: MultiHeadAttentionBaseModel_set_share_softmax
    backbone: inception_v3
    matcher: {heads: 2}  # 32 channels a head, as at full size

results_dir: results-cuhk03-inception
