"""The `fingerprint` stage, which also records whether each experiment is listed.

A dependency on the `experiments` key would instead rerun every experiment when one is added.
"""

from foldgauge.experiments.layout import EXPERIMENTS, list_selected_experiments
from foldgauge.pipeline import fingerprint
from foldgauge.staleness import FINGERPRINT_DIRECTORY, write_fingerprint


def main() -> None:
    """Write each stage's fingerprint. That of an unlisted experiment is a constant."""
    selected = list_selected_experiments()
    fingerprint.main("optimizers")
    for name in set(EXPERIMENTS) - set(selected):
        write_fingerprint({name: "unlisted"}, FINGERPRINT_DIRECTORY / "optimizers" / name)
