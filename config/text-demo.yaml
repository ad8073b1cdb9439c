# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# A shrunk PixelLink on synthetic scenes, from random weights. It needs no download.
# docs/text.md explains the keys.
datasets:
  scenes:
    task: text
    synthetic: scenes  # draws synthetic/text/ if it is absent; remove this for your own data
    train: synthetic/text/train
    val: synthetic/text/val
    test: synthetic/text/test

runs:
  pixellink:
    dataset: scenes
    model: pixellink_4s
    backbone: small
    endpoint: stage4
    weights: none
    image_size: [96, 96]
    crop_area: [0.25, 0.5]  # about the scale of the test images
    crop_aspect: [0.8, 1.25]
    rotate: 0
    min_word_side: 6
    batch_size: 16
    optimizer: adam
    learning_rate: 0.005
    schedule: {name: cosine, warmup: 0.05}
    steps: 800
    evaluation:
      image_size: [144, 192]
      min_side: 8
      min_area: 150

results_dir: results-text-demo
