"""ImageNet architectures with named endpoints, and their pretrained weights."""
