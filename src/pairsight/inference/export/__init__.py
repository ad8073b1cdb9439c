"""Writing a model as ONNX or as a SavedModel."""
