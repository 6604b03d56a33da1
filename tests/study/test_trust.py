import io
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from foldgauge import export, predict
from foldgauge.cli import main
from foldgauge.errors import UntrustedModelError
from foldgauge.study.stages import train
from foldgauge.tables.synthetic import generate_synthetic_table

TABLE = generate_synthetic_table(100, seed=0)
MODEL_FILE = "data/models/regression/custom/model.zip"
SOURCE = """
from pathlib import Path
from sklearn.linear_model import Ridge

Path("imported").touch()

class CustomRidge(Ridge):
    pass
"""


@pytest.fixture(autouse=True)
def custom_study(new_study, monkeypatch, tmp_path_factory):
    """Train a study whose estimator creates the file `imported` whenever its module runs."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.syspath_prepend(Path.cwd())
    Path("custom_ridge.py").write_text(SOURCE)
    new_study(TABLE, models={"regression": {"custom": {"estimator": "custom_ridge.CustomRidge"}}})
    del sys.modules["custom_ridge"]
    Path("imported").unlink()
    yield
    sys.modules.pop("custom_ridge", None)


def test_copied_study_runs_code_only_with_trust(tmp_path_factory):
    copy = shutil.copytree(Path.cwd(), tmp_path_factory.mktemp("copy") / "study")
    with pytest.raises(UntrustedModelError, match="add --trust"):
        predict(TABLE, study=copy)
    with pytest.raises(UntrustedModelError):
        export("exported.zip", study=copy)
    commands = [["predict", "table.csv"], ["export", "exported.zip"]]
    for command in commands:
        result = CliRunner().invoke(main, [*command, "--study", str(copy)])
        assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert not Path("imported").exists()
    assert not Path("exported.zip").exists()

    predicted, exported = (
        CliRunner().invoke(main, [*command, "--study", str(copy), "--trust"])
        for command in commands
    )
    assert (predicted.exit_code, exported.exit_code) == (0, 0)
    assert Path("imported").exists()
    actual = pd.read_csv(io.StringIO(predicted.stdout))["predicted_rmsd"].tolist()
    assert actual == pytest.approx(predict(TABLE)["predicted_rmsd"].tolist(), rel=1e-5)


def test_model_file_from_another_user_is_untrusted_in_own_study(
    monkeypatch, tmp_path_factory, edit_params
):
    own_model = Path(MODEL_FILE).read_bytes()
    with monkeypatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("other_user")))
        edit_params(Path(), {"models.regression.custom.params": {"alpha": 2.0}})
        train.main("regression", "custom")
    with pytest.raises(UntrustedModelError):
        predict(TABLE)
    Path(MODEL_FILE).write_bytes(own_model)
    assert len(predict(TABLE)) == len(TABLE)
