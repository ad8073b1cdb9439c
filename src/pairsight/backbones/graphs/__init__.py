"""The common backbones written straight as ONNX, so that a CPU runs them without TensorFlow."""
