# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# The 17 original models, shrunk, on Omniglot from random weights: see docs/models.md.
# Each run trains for about three minutes on one CPU core.
# The lists are pairs of drawings (`image_a,image_b,label`), with other alphabets in each split.
datasets:
  omniglot:
    train: data/omniglot/train.csv
    val: data/omniglot/val.csv
    test: data/omniglot/test.csv

runs:
  DCSL: &shrunk
    model: DCSL
    steps: 1000
    endpoint: Mixed_5b
    image_size: [64, 64]
    dataset: omniglot
    weights: none
    adapts: []
    width: 64
    sampler: identities
    batch_size: 32
    augment: {flip: false, shift: 0.06}  # a mirrored character is another character
    optimizer: adam
    summary_every: 0
    schedule: {name: cosine, warmup: 0.05}
  DCSL_inception_v1: &v1
    <<: *shrunk
    model: DCSL_inception_v1
    steps: 750
    endpoint: Mixed_3c
    image_size: [48, 48]
  DCSL_inception_v4:
    <<: *shrunk
    model: DCSL_inception_v4
    steps: 650
  DCSL_NAS:
    <<: *shrunk
    model: DCSL_NAS
    steps: 400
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
    steps: 700
  MultiHeadCoAttention_inv4:
    <<: *shrunk
    model: MultiHeadCoAttention_inv4
    steps: 500
  MultiHeadAttentionBaseModel:
    <<: *v1
    model: MultiHeadAttentionBaseModel
    steps: 550
  MultiHeadAttentionBaseModel_fixed:
    <<: *v1
    model: MultiHeadAttentionBaseModel_fixed
    steps: 650
  MultiHeadAttentionBaseModel_res:
    <<: *v1
    model: MultiHeadAttentionBaseModel_res
    steps: 600
  MultiHeadAttentionBaseModel_set_share_softmax:
    <<: *v1
    model: MultiHeadAttentionBaseModel_set_share_softmax
    steps: 650
  AttentionBaseModel:
    <<: *v1
    model: AttentionBaseModel
    steps: 1100
  CoAttentionBaseModel:
    <<: *v1
    model: CoAttentionBaseModel
    steps: 650
  ParallelAttentionBaseModel_v2:
    <<: *v1
    model: ParallelAttentionBaseModel_v2
    steps: 550
    width: 32
  CoAttentionBaseModel_v2:
    <<: *v1
    model: CoAttentionBaseModel_v2
    steps: 350
    width: 32
  ContrastiveModel:
    <<: *v1
    model: ContrastiveModel
    steps: 2500

results_dir: results-omniglot
