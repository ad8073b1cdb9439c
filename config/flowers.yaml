# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# Fine-tunes Inception v3 on TensorFlow's flower photos (CC BY 2.0), in minutes on a CPU.
# Put the five class folders in datasets/flower_photos/, then:
# snakemake --cores 2 --configfile config/flowers.yaml
datasets:
  flowers:
    task: classify
    train: datasets/flower_photos  # a fifth of each class is held out as test, a tenth as val

runs:
  inception_v3:
    dataset: flowers
    model: inception_v3_classifier
    image_size: [192, 192]
    freeze: [backbone/Conv2d*, backbone/Mixed_5*, backbone/Mixed_6*]
    auxiliary_weight: 0  # that head reads a frozen layer
    batch_size: 32
    learning_rate: 0.005
    learning_rate_multipliers: {backbone: 0.1}
    schedule: {name: cosine, warmup: 0.1}
    epochs: 2
    validate_every: 0

results_dir: results-flowers
