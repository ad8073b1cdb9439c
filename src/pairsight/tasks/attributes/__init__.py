"""A class and any number of attributes for each image, read through learned windows."""
