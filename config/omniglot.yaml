# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# The 17 original models, shrunk, on Omniglot from random weights: see docs/models.md.
# Each run's steps come to about three minutes on one CPU core.
datasets:
  omniglot:
    train: data/omniglot/train.csv
    val: data/omniglot/val.csv
    test: data/omniglot/test.csv

runs:
  DCSL: &shrunk
    model: DCSL
    steps: 1450
    endpoint: Mixed_5b
    image_size: [64, 64]
    dataset: omniglot
    weights: none
    width: 64
    sampler: identities
    batch_size: 32
    augment: {flip: false, shift: 0.06}  # a mirrored character is another character
    optimizer: adam
    schedule: {name: cosine, warmup: 0.05}
  DCSL_inception_v1: &v1
    <<: *shrunk
    model: DCSL_inception_v1
    steps: 1050
    endpoint: Mixed_3c
    image_size: [48, 48]
  DCSL_inception_v4:
    <<: *shrunk
    model: DCSL_inception_v4
    steps: 900
  DCSL_NAS:
    <<: *shrunk
    model: DCSL_NAS
    steps: 550
    endpoint: Stem_1
    image_size: [48, 48]
  CoAttention:
    <<: *v1
    model: CoAttention
    steps: 750
  MultiLayerMultiHeadCoAttention:
    <<: *v1
    model: MultiLayerMultiHeadCoAttention
    steps: 700
  MultiHeadCoAttention:
    <<: *v1
    model: MultiHeadCoAttention
    steps: 1000
  MultiHeadCoAttention_inv4:
    <<: *shrunk
    model: MultiHeadCoAttention_inv4
    steps: 750
  MultiHeadAttentionBaseModel:
    <<: *v1
    model: MultiHeadAttentionBaseModel
    steps: 800
  MultiHeadAttentionBaseModel_fixed:
    <<: *v1
    model: MultiHeadAttentionBaseModel_fixed
    steps: 950
  MultiHeadAttentionBaseModel_res:
    <<: *v1
    model: MultiHeadAttentionBaseModel_res
    steps: 850
  MultiHeadAttentionBaseModel_set_share_softmax:
    <<: *v1
    model: MultiHeadAttentionBaseModel_set_share_softmax
    steps: 950
  AttentionBaseModel:
    <<: *v1
    model: AttentionBaseModel
    steps: 1600
  CoAttentionBaseModel:
    <<: *v1
    model: CoAttentionBaseModel
    steps: 950
  ParallelAttentionBaseModel_v2:
    <<: *v1
    model: ParallelAttentionBaseModel_v2
    steps: 800
    width: 32
  CoAttentionBaseModel_v2:
    <<: *v1
    model: CoAttentionBaseModel_v2
    steps: 500
    width: 32
  ContrastiveModel:
    <<: *v1
    model: ContrastiveModel
    steps: 2500

results_dir: results-omniglot
