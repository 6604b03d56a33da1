"""What everything.py times: each feature, its sizes, and how each interface reaches it."""

from typing import NamedTuple

SIZES = ("small", "large")
INTERFACES = ("command", "one_worker", "python", "api", "page")


class Case(NamedTuple):
    """In each text, {n} is the size, {file} the input, {study} the study and {fresh} a new path.

    `python`, `api` and `page` are Python source, of which the last line is timed. The last two
    call `site`, a `client.Site`.
    """

    title: str
    command: str = ""
    python: str = ""
    api: str = ""
    page: str = ""
    file: str = ""  # a name that inputs.py knows
    unit: str = ""
    small: int | None = 1
    large: int | None = None
    large_command: int | None = None  # where the command gets more than the other interfaces do
    also_serial: bool = False  # whether the large command is also run with one worker
    needs: tuple[str, ...] = ()  # further inputs

    def get_size(self, size: str, via: str) -> int | None:
        """Return the input size, or None if the case has no such size or interface."""
        if not (
            self.also_serial and size == "large" if via == "one_worker" else getattr(self, via)
        ):
            return None
        is_command = via in ("command", "one_worker")
        return self.small if size == "small" else (is_command and self.large_command) or self.large


MODELS = {"file": "models-{n}.zip", "unit": "model", "needs": ("native.pdb",)}
COMPLEXES = {"file": "complexes-{n}.zip", "unit": "complex", "needs": ("dimer.pdb",)}
ROWS = {"file": "rows-{n}.csv", "unit": "row"}
ONE_FILE = {"unit": "model", "small": None, "large": 500, "large_command": 1000, "alone": True}
SCORE = {
    "command": "score {file} -o out.csv",
    "python": "foldgauge.score('{file}')",
    "api": "site.post('/api/score', files='{file}')",
}
DESCRIBE = {"command": "describe {file} -o out.csv", "python": "foldgauge.describe('{file}')"}
COMPARE = {
    "command": "compare native.pdb {file} -o out.csv",
    "python": "foldgauge.compare('native.pdb', '{file}')",
}
CONSENSUS = {
    "command": "score {file} --consensus -o out.csv",
    "python": "foldgauge.score('{file}', consensus=True)",
    "api": "site.post('/api/score', {{'consensus': True}}, files='{file}')",
}
UPLOAD = "job = site.start('structures', files='{file}')\n"
BUDGET = "from foldgauge.landscapes.budget import Budget\n"


def create_predict_case(model: str) -> Case:
    form = f"{{{{'model': '{model}', 'format': 'csv'}}}}, file='{{file}}'"
    return Case(
        f"`predict`, `{model}`",
        f"predict {{file}} --model {model} --study {{study}} -o out.csv",
        f"foldgauge.predict('{{file}}', '{model}', study={{study}})",
        f"site.post('/api/predict/table', {form})",
        f"site.start('table', {form}).get('predictions')",
        large=50_000,
        large_command=1_000_000,
        **ROWS,
    )


def create_export_case(model: str) -> Case:
    return Case(
        f"`export`, `{model}`",
        f"export {{fresh}} --model {model} --study {{study}}",
        f"foldgauge.export({{fresh}}, '{model}', study={{study}})",
    )


CASES = {
    "help": Case("`--help`", "--help"),
    "init": Case("`init`", "init {fresh}"),
    "upgrade": Case("`upgrade`", "upgrade {fresh}", file="old-study"),
    "serve": Case("`serve`, to its first page", "serve --port 0 --study {study}"),
    "ui": Case("`ui`, to its first page", "ui --no-browser --port {port} --study {study}"),
    "predict": create_predict_case("neighbors"),
    "predict-forest": create_predict_case("random_forest"),
    "export": create_export_case("neighbors"),
    "export-forest": create_export_case("random_forest"),
    "predict-file": Case(
        "`predict --model FILE`",
        "predict {file} --model exported.zip -o out.csv",
        "foldgauge.predict('{file}', 'exported.zip')",
        needs=("exported.zip",),
        **ROWS,
    ),
    "explain": Case(
        "`predict --explain`",
        "predict {file} --explain --study {study} -o out.csv",
        "foldgauge.predict('{file}', explain=True, study={study})",
        large=20,
        **ROWS,
    ),
    "predict-structures": Case(
        "`predict`, from structures",
        "predict {file} --model structural.zip -o out.csv",
        "foldgauge.predict('{file}', 'structural.zip')",
        large=500,
        **MODELS | {"needs": ("structural.zip",)},
    ),
    "score": Case(
        "`score`",
        page="site.start('structures', files='{file}').get('ranking')",
        large=500,
        large_command=2000,
        **SCORE | MODELS,
    ),
    "score-one-file": Case(
        "`score`, one PDB file",
        file="ensemble-{n}.pdb",
        **SCORE | ONE_FILE | {"large_command": 5000},
    ),
    "score-complexes": Case(
        "`score --interfaces`, with side files",
        "score {file} --interfaces more.csv -o out.csv",
        "foldgauge.score('{file}', by='interface')",
        SCORE["api"],
        large=250,
        **COMPLEXES,
    ),
    "residues": Case(
        "`score --residues`",
        "score {file} --residues more.csv -o out.csv",
        "foldgauge.score('{file}', by='residue')",
        "site.post('/api/score', {{'residues': True}}, files='{file}')",
        large=250,
        large_command=500,
        **MODELS,
    ),
    "consensus": Case(
        "`score --consensus`",
        page=UPLOAD + "job.then('consensus', {{'consensus': 'true'}}).get('ranking')",
        small=5,
        large=250,
        large_command=500,
        **CONSENSUS | MODELS,
    ),
    "consensus-complexes": Case("`score --consensus`", small=5, large=40, **CONSENSUS | COMPLEXES),
    "esm": Case(
        "`score --esm`, of a new sequence",
        "score {file} --esm esm -o out.csv",
        "os.environ['XDG_CACHE_HOME'] = {fresh}\nfoldgauge.score('{file}', esm='esm')",
        large=150,
        **MODELS | {"needs": ("esm",)},
    ),
    "annotate": Case(
        "`score --annotate`",
        "score {file} --annotate {fresh} -o out.csv",
        api="site.post('/api/annotate', files='{file}')",
        page=UPLOAD + "job.get('models/0/annotated')",
        file="ensemble-{n}.pdb",
        unit="model",
        large=100,
    ),
    "report": Case(
        "`score --report`, with a native",
        "score {file} --report out.html --native native.pdb -o out.csv",
        "from foldgauge.views import review\nreview('{file}', 'native.pdb').save('out.html')",
        large=150,
        **MODELS,
    ),
    "trim": Case(
        "`trim`",
        "trim {file} -o core.pdb",
        "foldgauge.trim('{file}', 'core.pdb')",
        page=UPLOAD + "job.get('models/0/trimmed')",
        file="assembly-{n}.pdb",
        unit="residue",
        small=140,
        large=4200,
    ),
    "describe": Case("`describe`", large=500, large_command=2000, **DESCRIBE | MODELS),
    "describe-one-file": Case(
        "`describe`, one gzipped mmCIF file", file="ensemble-{n}.cif.gz", **DESCRIBE | ONE_FILE
    ),
    "compare": Case(
        "`compare`",
        page=UPLOAD + "job.then('natives', files='native.pdb').get('ranking')",
        large=500,
        large_command=2000,
        **COMPARE | MODELS,
    ),
    "compare-one-file": Case(
        "`compare`, one PDB file",
        file="ensemble-{n}.pdb",
        needs=("native.pdb",),
        **COMPARE | ONE_FILE,
    ),
    "compare-complexes": Case(
        "`compare --interfaces`",
        "compare dimer.pdb {file} --interfaces more.csv -o out.csv",
        "foldgauge.compare('dimer.pdb', '{file}', interfaces=True)",
        page=UPLOAD + "job.then('natives', files='dimer.pdb').get('ranking')",
        large=250,
        **COMPLEXES,
    ),
    "fold": Case(
        "`fold`, 10 generations",
        "fold {file} --generations 10",
        "from foldgauge.landscapes.chain.search import fold\n"
        "fold(Path('{file}').read_text().split()[1], generations=10)",
        file="chain-{n}.fasta",
        unit="residue",
        small=30,
        large=1000,
    ),
    "lattice": Case(
        "`lattice`, 10⁷ steps",
        "lattice {file} --steps 10000000",
        BUDGET + "from foldgauge.landscapes.lattice.search import fold\n"
        "fold(Path('{file}').read_text(), budget=Budget(steps=10**7))",
        file="hp-{n}.txt",
        unit="residue",
        small=50,
        large=1000,
    ),
    "cluster": Case(
        "`cluster`, 200 minimisations",
        "cluster {n} --steps 200",
        BUDGET + "from foldgauge.landscapes.clusters import lowest_cluster\n"
        "lowest_cluster({n}, budget=Budget(steps=200))",
        unit="atom",
        small=13,
        large=200,
    ),
    "spinglass": Case(
        "`spinglass`, 20,000 steps",
        "spinglass --size {n} --steps 20000",
        BUDGET + "from foldgauge.landscapes.spinglass import ground_state, random_torus\n"
        "ground_state(random_torus({n}, {n}, 0), budget=Budget(steps=20000))",
        unit="spin a side",
        small=10,
        large=100,
    ),
    "minimize": Case(
        "`minimize`, 10⁵ evaluations",
        python="foldgauge.minimize(lambda x: x @ x, [(-5, 5)] * {n}, max_evaluations=10**5)",
        unit="dimension",
        small=30,
        large=300,
    ),
}

SCRIPTS = {
    "load": ["web.py", "workbench.py"],
    "study": ["study.py", "study.py --folds 5", "study.py 10", "tabarena.py"],
    "peers": [
        "learners.py",
        "optimize_speed.py",
        "optimize_bbob.py",
        "clusters_fresh.py",
        "clusters.py",
        "lattice_fresh.py",
        "lattice.py",
        "spinglass_fresh.py",
        "spinglass.py {mirror}/spin_glass",
        "scoring.py {mirror}/structures/decoys.tar.xz",
    ],
}
"""Cases that are benchmarks of their own. The peers get one core."""
