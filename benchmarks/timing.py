"""Runs one case of everything.py through one interface, in a process of its own.

This file imports nothing heavy, since a child's peak memory starts at its parent's.
"""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import requests
from memory import measure_memory, sample_peak_memory

HERE, STUDY = Path(__file__).parent.resolve(), Path.cwd()
UNAVAILABLE = 3  # inputs.py's exit status for what this machine doesn't have

# With these, Numba and JAX print whenever they compile, and cost nothing otherwise.
COMPILE_LOG_VARIABLES = {"NUMBA_DUMP_BYTECODE": "1", "JAX_LOG_COMPILES": "1"}
COMPILED = re.compile(r"\(arg=\w+, lineno=|Finished XLA compilation")

PRELUDE = """
import os, sys, time, foldgauge
from pathlib import Path
sys.path.append({here!r})
"""
TIMED = """
{setup}
started = time.perf_counter()
{call}
print("seconds:", time.perf_counter() - started)
"""


class SkippedError(Exception):
    """An input is unavailable on this machine."""


class Cost(NamedTuple):
    seconds: list[float]
    megabytes: float
    compiled: bool


class Runner:
    """Runs cases in a directory that caches their inputs."""

    def __init__(self, directory):
        self.directory, self.outputs = directory, directory / "outputs"

    def measure_case(self, case, n, via, repeats):
        """Measure a case, repeating the run if it compiled anything."""
        measure = {
            "command": self.measure_command,
            "one_worker": self.measure_serial_command,
            "python": self.measure_python,
        }
        self.create_inputs(*case.needs, case.file.format(n=n))

        def measure_once():
            try:
                if via in measure:
                    return measure[via](case, n, repeats)
                return self.measure_web(getattr(case, via), case, n, repeats)
            finally:
                shutil.rmtree(self.outputs, ignore_errors=True)

        return measure_once() if (first := measure_once()).compiled else first

    def create_inputs(self, *files):
        if missing := [file for file in files if file and not (self.directory / file).exists()]:
            arguments = [sys.executable, HERE / "inputs.py", self.directory, *missing]
            process = subprocess.run(arguments, stderr=subprocess.PIPE, text=True)
            if process.returncode:
                error_type = SkippedError if process.returncode == UNAVAILABLE else RuntimeError
                raise error_type(get_last_line(process.stderr))

    def create_output_path(self):
        self.outputs.mkdir(exist_ok=True)
        return self.outputs / str(time.time_ns())

    def format_template(self, text, case, n, quote):
        file, create_output_path = case.file.format(n=n), self.create_output_path()
        self.create_inputs(file)
        if file and (self.directory / file).is_dir():  # The case works on a copy.
            shutil.copytree(self.directory / file, create_output_path)
        paths = {"fresh": quote(str(create_output_path)), "study": quote(str(STUDY))}
        return text.format(n=n, file=file, port=find_free_port(), **paths)

    def measure_process(self, arguments, **variables):
        environment = os.environ | COMPILE_LOG_VARIABLES | variables
        with tempfile.TemporaryFile("w+") as log:
            started = time.perf_counter()
            process = psutil.Popen(
                arguments, cwd=self.directory, env=environment, stdout=log, stderr=log
            )
            (_, status, usage), sampled = sample_peak_memory(
                process, lambda: os.wait4(process.pid, 0)
            )
            seconds = time.perf_counter() - started
            log.seek(0)
            printed = log.read()
        if status:
            raise RuntimeError(get_last_line(printed))
        calls = list(map(float, re.findall(r"^seconds: (\S+)", printed, re.MULTILINE)))
        largest = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        megabytes = max(sampled, largest) / 1e6
        return Cost(calls[1:] or [seconds], megabytes, bool(COMPILED.search(printed)))

    def measure_command(self, case, n, repeats, **variables):
        def measure_once():
            arguments = [
                "foldgauge",
                *shlex.split(self.format_template(case.command, case, n, shlex.quote)),
            ]
            if "--esm" in arguments:  # Embeddings are cached there.
                variables["XDG_CACHE_HOME"] = str(self.create_output_path())
            if arguments[1] not in ("serve", "ui"):
                return self.measure_process(arguments, **variables)
            started = time.perf_counter()
            with run_server(arguments) as (server, _, compiled):
                return Cost(
                    [time.perf_counter() - started], measure_memory(server) / 1e6, compiled()
                )

        seconds, megabytes, compiled = zip(*(measure_once() for _ in range(repeats)), strict=True)
        return Cost([duration for (duration,) in seconds], max(megabytes), any(compiled))

    def measure_serial_command(self, case, n, repeats):
        return self.measure_command(case, n, repeats, LOKY_MAX_CPU_COUNT="1")

    def measure_python(self, case, n, repeats):
        return self.measure_process(
            [sys.executable, "-c", self.build_script(case.python, case, n, repeats)]
        )

    def measure_web(self, text, case, n, repeats):
        """Run the client in a separate process, since it holds the whole upload in memory."""
        with run_server(["foldgauge", "serve", "--port", "0"]) as (server, address, compiled):
            text = f"from client import Site; site = Site({address!r})\n{text}"
            arguments = [sys.executable, "-c", self.build_script(text, case, n, repeats)]
            measure_case, sampled = sample_peak_memory(
                server, lambda: self.measure_process(arguments)
            )
            return Cost(
                measure_case.seconds, max(sampled, measure_memory(server)) / 1e6, compiled()
            )

    def build_script(self, text, case, n, repeats):
        """Build a script with one untimed warm-up call, followed by the timed calls."""
        calls = [
            self.format_template(text, case, size, repr)
            for size in [case.small or 1, *[n] * repeats]
        ]
        parts = (call.rpartition("\n") for call in calls)
        timed = (TIMED.format(setup=setup, call=call) for setup, _, call in parts)
        return PRELUDE.format(here=str(HERE)) + "".join(timed)


def get_last_line(text):
    return text.strip().rpartition("\n")[2]


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def run_server(arguments):
    """Start a server, and yield its process, its URL and a function that detects compilation."""
    with tempfile.NamedTemporaryFile() as log:
        printed = Path(log.name).read_text
        environment = os.environ | COMPILE_LOG_VARIABLES | {"PYTHONUNBUFFERED": "1"}
        server = psutil.Popen(arguments, env=environment, stdout=log, stderr=log)
        try:
            while not (site := re.search(r"^http://[\d.:]+(?=[/\n])", printed(), re.MULTILINE)):
                if server.poll() is not None:
                    raise RuntimeError(get_last_line(printed()))
                time.sleep(0.02)
            requests.get(site[0]).raise_for_status()
            yield server, site[0], lambda: bool(COMPILED.search(printed()))
        finally:
            with suppress(psutil.NoSuchProcess):
                server.terminate()
            server.wait()
