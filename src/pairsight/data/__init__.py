"""Tables, images and shards. Nothing here imports TensorFlow."""
