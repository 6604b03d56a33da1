"""The web API: warm latency, then twenty local clients at once. Needs the trained study.

./run python benchmarks/web.py [SECONDS]
"""

import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import psutil
import record
import requests

from foldgauge.structures.read import read_structure
from foldgauge.structures.write import to_pdb

CLIENTS, REPEATS = 20, 20


def build_structure(n_residues):
    """Return PDB text of `n_residues`, made of translated copies of the page's example."""
    chain = read_structure(files("foldgauge.web") / "5eep.pdb.gz")
    copy, index = np.divmod(np.arange(n_residues), len(chain))
    structure = chain[index]
    structure.atoms[:, :, 0] += 40 * copy[:, None]
    structure.numbers[:] = 1 + np.arange(n_residues)
    return to_pdb(structure)


def create_requests(base_url):
    api = f"{base_url}/api"
    row = {
        feature["name"]: feature["low"]
        for feature in requests.get(f"{api}/models").json()["features"]
    }
    header, *lines = requests.get(f"{api}/examples/table.csv").text.splitlines(keepends=True)
    table, small, large = (
        header + "".join((lines * 1000)[:1000]),
        build_structure(300),
        build_structure(3000),
    )
    return {
        "One row": lambda: requests.post(f"{api}/predict", json={"rows": [row]}),
        "A table of 1,000 rows": lambda: requests.post(
            f"{api}/predict/table", files={"file": table}
        ),
        "A structure of 300 residues": lambda: requests.post(
            f"{api}/score", files={"files": small}
        ),
        "A structure of 3,000 residues": lambda: requests.post(
            f"{api}/score", files={"files": large}
        ),
    }


def measure_latency(send_request):
    seconds = []
    for _ in range(1 + REPEATS):
        started = time.perf_counter()
        send_request().raise_for_status()
        seconds.append(time.perf_counter() - started)
    low, median, high = np.percentile(seconds[1:], [25, 50, 75])  # The first request warms up.
    return {"repeats": REPEATS, "seconds": median, "low": low, "high": high}


def measure_load(senders, server, seconds):
    deadline = time.monotonic() + seconds

    def run_client(number):
        statuses = Counter()
        while time.monotonic() < deadline:
            statuses[senders[(number + statuses.total()) % len(senders)]().status_code] += 1
        return statuses

    with ThreadPoolExecutor(CLIENTS) as pool:
        results, memory = pool.map(run_client, range(CLIENTS)), []
        for _ in range(6):
            time.sleep(seconds / 6)
            memory.append(server.memory_info().rss)
        statuses = sum(results, Counter())
    counts = {"answers": statuses.total(), "failed": statuses.total() - statuses[200]}
    growth = {"first_bytes": memory[0], "last_bytes": memory[-1]}
    return {"clients": CLIENTS, "seconds": seconds} | counts | growth


def main():
    parser = record.create_parser(__doc__)
    parser.add_argument("seconds", nargs="?", type=float, default=30, help="of load; 0 skips it")
    options = parser.parse_args()
    server = psutil.Popen(["foldgauge", "serve", "--port", "0"], stdout=subprocess.PIPE, text=True)
    try:
        senders = create_requests(server.stdout.readline().strip())
        tables = {
            "latency": [
                {"request": name} | measure_latency(send_request)
                for name, send_request in senders.items()
            ]
        }
        if options.seconds:
            tables["load"] = [measure_load(list(senders.values())[:3], server, options.seconds)]
    finally:
        server.terminate()
    record.report_results(options, "web", **tables)


if __name__ == "__main__":
    main()
