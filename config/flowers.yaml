# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# Fine-tunes an ImageNet ResNet-18 on TensorFlow's flower photos (CC BY 2.0), in minutes on a CPU.
# Put the five class folders in datasets/flower_photos/, then:
# snakemake --cores 2 --configfile config/flowers.yaml
datasets:
  flowers:
    task: classify
    train: datasets/flower_photos  # a fifth of each class is held out as test, a tenth as val

runs:
  resnet18:
    dataset: flowers
    model: inception_v3_classifier
    backbone: resnet18
    image_size: [160, 160]
    freeze: [backbone/stem, backbone/layer1, backbone/layer2]
    batch_size: 32
    learning_rate: 0.005
    learning_rate_multipliers: {backbone: 0.1}
    schedule: {name: cosine, warmup: 0.1}
    epochs: 5

results_dir: results-flowers
