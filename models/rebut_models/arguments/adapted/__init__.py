"""The counter-argument generator on a pretrained backbone: the paper's steps, with another realizer."""
