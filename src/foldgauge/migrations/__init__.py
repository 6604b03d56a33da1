"""`foldgauge upgrade`, and the readers of every earlier file format."""
