"""Writes the web page's example to a directory: a crystal structure and three bent copies.

./run python examples/bent_models.py data/example
"""

import argparse
import io
import zipfile

from foldgauge.web.example import build_example_archive

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("output_directory")
output_directory = parser.parse_args().output_directory
with zipfile.ZipFile(io.BytesIO(build_example_archive())) as archive:
    archive.extractall(output_directory)
