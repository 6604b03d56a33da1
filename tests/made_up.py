"""A small table with a known generating function."""

import numpy as np
import pandas as pd


def make_server_table(offsets):
    """Make a table whose RMSD is the size, plus its server's offset and a little noise."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.uniform(1, 5, 300), "server": rng.choice([*offsets], 300)})
    table["RMSD"] = table["size"] + table["server"].map(offsets) + rng.normal(0, 0.1, 300)
    return table
