"""Re-identification: are these two images of the same identity?"""
