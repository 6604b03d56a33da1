"""The `dft` stage with a mock pw.x, and with a user-defined calculator."""

import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from ruamel.yaml import YAML

from foldgauge.errors import InputError
from foldgauge.experiments.dft import run
from foldgauge.experiments.dft.run import CACHE_DIRECTORY, DftParams
from foldgauge.experiments.layout import PARAMS, write_records
from foldgauge.records import Record

# Like pw.x, the mock reads outdir from its input, then from the environment, and fails on another
# run's restart files. The energy per atom, in Ry, is the pseudopotential's text; forces are zero.
PW_X = r"""
import hashlib, os, re, sys, time
from pathlib import Path

text = Path(sys.argv[-1]).read_text()
keywords = dict(re.findall(r"(\w+) += '?([^'\n]*)", text))
atoms, pseudopotential = int(keywords["nat"]), Path(keywords["pseudo_dir"], "Ni.UPF")
with pseudopotential.with_name("calls").open("a") as calls:
    print(os.getpid(), file=calls)
time.sleep(float(os.environ.get("PW_X_SECONDS", 0)))
restart = Path(keywords.get("outdir", os.environ.get("ESPRESSO_TMPDIR", ".")), "pwscf.save")
if restart.exists() and restart.read_text() != keywords["nat"]:
    sys.exit("Error in routine read_rho (1):\n wrong size")
restart.write_text(keywords["nat"])
print(f'''Program PWSCF v.7.5
     number of atoms/cell      = {atoms}
     number of atomic types    = 1
     celldm(1)=  10.0  celldm(2)=   0.0  celldm(3)=   0.0
     crystal axes: (cart. coord. in units of alat)
         a(1) = ( 1 0 0 )
         a(2) = ( 0 1 0 )
         a(3) = ( 0 0 1 )
     MD5 check sum: {hashlib.md5(pseudopotential.read_bytes()).hexdigest()}
     site n.     atom                  positions (alat units)''')
for atom in range(atoms):
    print(f"         {atom + 1}  Ni  tau( {atom + 1}) = ( {atom / 3:.3f}  0.0  0.0 )")
print(f"!    total energy = {atoms * float(pseudopotential.read_text())} Ry")
print("     Forces acting on atoms (cartesian axes, Ry/au):\n")
for atom in range(atoms):
    print(f"     atom {atom + 1} type 1 force = 0.0 0.0 0.0")
"""
RYDBERG = 13.605693  # eV


@pytest.fixture
def settings(tmp_path, monkeypatch, root):
    """Return the default section, for an isolated atom and a dimer, in an empty study."""
    section = YAML(typ="safe").load(root / PARAMS)["dft"] | {"calculator": "espresso", "sizes": [2]}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    Path("pw.x").write_text(f"#!{sys.executable} -S\n{PW_X}")
    Path("pw.x").chmod(0o755)
    Path("Ni.UPF").write_text("-1")
    section["espresso"] |= {"command": str(tmp_path / "pw.x"), "pseudopotential": "Ni.UPF"}
    params = {"atoms": 2, "method": "hopping", "potential": "gupta"}
    details = {"positions": [[0, 0, 0], [2.2, 0, 0]]}
    write_records("clusters", [Record(kind="cluster", name="2", params=params, details=details)])
    return section


def compute_energies(settings):
    return [record.metrics["energy"] for record in run.experiment(DftParams(**settings))]


def read_calls():
    return Path("calls").read_text().split() if Path("calls").exists() else []


def test_experiment_isolates_restart_files_when_tmpdir_is_set(settings, monkeypatch, tmp_path):
    (temporary_directory := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("ESPRESSO_TMPDIR", str(temporary_directory))
    assert compute_energies(settings) == pytest.approx([-RYDBERG, -2 * RYDBERG])
    assert not list(temporary_directory.iterdir())


def test_experiment_caches_results_by_pseudopotential_content(settings):
    for text, expected_calls in (("-1", 2), ("-1", 2), ("-3", 4), ("-1", 4)):
        Path("Ni.UPF").write_text(text)
        assert compute_energies(settings)[0] == pytest.approx(float(text) * RYDBERG)
        assert len(read_calls()) == expected_calls


@pytest.mark.parametrize(("text", "expected_calls"), [("-1", 2), ("-3", 4)])
def test_experiment_reuses_format_1_result_if_logged_digest_matches(settings, text, expected_calls):
    compute_energies(settings)
    for file in list(CACHE_DIRECTORY.glob("*.json")):
        record = Record.read(file)
        assert record.params.pop("files_md5") == [hashlib.md5(b"-1").hexdigest()]
        plan = record.model_copy(
            update={"metrics": {}, "details": {"start": record.details["start"]}}
        )
        legacy_directory = CACHE_DIRECTORY / f"Ni{record.params['atoms']}-{plan.key}"
        file.with_suffix("").rename(legacy_directory)
        file.unlink()
        record.write(legacy_directory.with_suffix(".json"))
    Path("Ni.UPF").write_text(text)
    assert compute_energies(settings)[0] == pytest.approx(float(text) * RYDBERG)
    assert len(read_calls()) == expected_calls


def test_experiment_recomputes_when_calculator_source_changes(settings, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    settings |= {"calculator": "my_pairs.make", "max_force": 1e-4}
    for depth in (1, 2):
        Path("my_pairs.py").write_text(
            "from ase.calculators.lj import LennardJones\n"
            f"make = lambda: LennardJones(sigma=2, epsilon={depth}, rc=99)\n"
        )
        assert compute_energies(settings)[1] == pytest.approx(-depth)
        del sys.modules["my_pairs"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"ecutrh0": 280}, "ecutrh0; did you mean ecutrho"),
        ({"system": {"ecutrh0": 280}}, "ecutrh0; did you mean ecutrho"),
        ({"Hubbard_U(1)": 4}, r"Hubbard_U\(1\) can't be set: .* HUBBARD card"),
        ({"sytem": {"ecutrho": 280}}, "no namelist sytem"),
        ({"starting_magnetization(1)": 0.2}, "use tot_magnetization"),
        ({"outdir": "/scratch"}, "its own directory"),
        ({"pseudo_dir": "elsewhere"}, "pseudo_dir can't be set"),
        ({"ECUTWFC": 50}, "ECUTWFC is given twice"),
        ({"nbnd": None}, "takes one value"),
    ],
)
def test_experiment_rejects_keyword_that_pw_x_would_ignore(settings, keywords, message):
    settings["espresso"]["keywords"] |= keywords
    with pytest.raises(InputError, match=message):
        compute_energies(settings)
    assert not read_calls()


def test_experiment_writes_valid_keywords_to_pw_x_input(settings):
    settings["espresso"]["keywords"] |= {"Starting_Charge(1)": 0.1, "system": {"NBND": 30}}
    compute_energies(settings)
    input_tokens = next(CACHE_DIRECTORY.glob("Ni2-*/espresso.pwi")).read_text().split()
    assert {"starting_charge(1)", "nbnd", "ecutrho", "tot_magnetization"} <= set(input_tokens)


def test_experiment_rejects_unknown_calculator_option(settings):
    settings |= {"calculator": "ase.calculators.lj.LennardJones", "options": {"sigm": 2}}
    with pytest.raises(InputError, match=r"unknown option 'sigm'; choose from .*sigma"):
        compute_energies(settings)


@pytest.mark.parametrize("workers", [1, min(2, os.cpu_count())])
def test_stage_terminates_workers_and_pw_x_on_sigterm(settings, workers):
    PARAMS.parent.mkdir(parents=True)
    YAML().dump({"dft": settings}, PARAMS)
    environment = os.environ | {"PW_X_SECONDS": "600", "LOKY_MAX_CPU_COUNT": str(workers)}
    command = [Path(sys.executable).with_name("foldgauge"), "stage", "optimizers", "run", "dft"]
    with subprocess.Popen(command, env=environment) as stage:
        while not read_calls():
            assert stage.poll() is None
            time.sleep(0.05)
        start_time = psutil.Process(stage.pid).children(recursive=True)
        stage.terminate()
        _, alive = psutil.wait_procs(start_time, timeout=30)
        for process in alive:
            process.kill()
    assert alive == []
