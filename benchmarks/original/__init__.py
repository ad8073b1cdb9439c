"""The baseline: the original method, written plainly on the same TensorFlow.

It has both images in every record, decodes them per pair, runs two towers and a convolution per
head, and ranks with the whole network. In all else it gets what Pairsight gets: oneDNN, the fused
batch-norm and optimizer kernels, one traced graph per step, parallel decoding and prefetching.
"""
