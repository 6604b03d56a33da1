"""The peak memory of a process together with its workers."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import psutil


def measure_memory(process):
    """Sum the resident bytes of a process and its descendants."""
    with suppress(psutil.Error):
        return sum(
            member.memory_info().rss for member in (process, *process.children(recursive=True))
        )
    return 0


def sample_peak_memory(process, action):
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(action)
        while not wait([running], 0.25).done:
            peak = max(peak, measure_memory(process))
    return running.result(), peak
