# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# Pair matchers as rescorers, on two CPU cores: see docs/models.md.
# The lists (`path,identity,camera`) name CUHK03's labelled crops, with other people in each.
datasets:
  cuhk03:
    root: data/cuhk03/labeled
    train: data/cuhk03/cuhk03-train.csv
    test: data/cuhk03/cuhk03-test.csv
    val_fraction: 0.1

runs:
  finetuned:
    <<: &run {dataset: cuhk03, evaluation: {protocol: single_shot}}
    model: finetuned
    epochs: 20
    augment: {erase: 0.5}

  cells: &rescorer
    <<: *run
    model: rescorer
    base: {run: finetuned, stages: [layer2, layer3]}
  concat: &original
    <<: *rescorer
    matcher: concat
    width: 64
    dropout: 0
    optimizer: muon
    batch_size: 32
    steps: 600
  align:
    <<: *original
    matcher: {name: align, tied: true, shared: true, heads: 2}
    width: 32
  gated:
    <<: *original
    matcher: gated
    width: 32
  four_way:
    <<: *original
    matcher: four_way
    width: 32
  stacked:
    <<: *original
    matcher: stacked
    width: 32

  cells_early:
    <<: *rescorer
    base: finetuned
  concat_early:
    <<: *original
    base: finetuned
    dropout: 0.4
    losses: {pair: 1, match: 0.5}
    steps: 5000

results_dir: results-cuhk03-cpu
