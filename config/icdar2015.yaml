# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# PixelLink on ICDAR 2015, at full size and from random weights. It needs GPUs.
# Put the files of the competition's incidental scene text challenge (CC BY 4.0) under
# datasets/icdar2015/, or change the paths. docs/text.md explains the recipe.
datasets:
  icdar2015:
    task: text
    train: datasets/icdar2015/ch4_training_images
    train_truth: datasets/icdar2015/ch4_training_localization_transcription_gt.zip
    test: datasets/icdar2015/ch4_test_images
    test_truth: datasets/icdar2015/Challenge4_Test_Task1_GT.zip
    val_fraction: 0.05  # thresholds are chosen on these 50 images, never on the test images

runs:
  pixellink_4s:
    dataset: icdar2015
    model: pixellink_4s
    batch_size: 24

  pixellink_2s:
    dataset: icdar2015
    model: pixellink_2s
    batch_size: 24

results_dir: results-icdar2015
