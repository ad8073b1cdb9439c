# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# PixelLink on ICDAR 2015 from an ImageNet ResNet-18, on two CPU cores: see docs/text.md.
# Put the files of the competition's incidental scene text challenge (CC BY 4.0) under
# datasets/icdar2015/, or change the paths.
datasets:
  icdar2015:
    task: text
    train: datasets/icdar2015/ch4_training_images
    train_truth: datasets/icdar2015/ch4_training_localization_transcription_gt.zip
    test: datasets/icdar2015/ch4_test_images
    test_truth: datasets/icdar2015/Challenge4_Test_Task1_GT.zip
    val_fraction: 0.05  # thresholds are chosen on these 50 images, never on the test images

runs:
  pixellink:
    dataset: icdar2015
    model: pixellink_4s
    backbone: resnet18
    endpoint: layer3
    freeze: [backbone/stem]
    image_size: [192, 192]
    crop_area: [0.03, 0.09]  # words are then about as large as in the test images
    crop_aspect: [0.8, 1.25]
    rotate: 0
    min_word_side: 8
    batch_size: 12
    optimizer: muon
    learning_rate: 0.01
    schedule: {name: polynomial, warmup_steps: 50}
    average_decay: 0
    precision: auto
    steps: 1500
    validate_every: 500
    evaluation:
      image_size: [640, 1152]
      pixel_threshold: 0.7
      link_threshold: 0.7

results_dir: results-icdar2015-cpu
