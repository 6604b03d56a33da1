import gzip
import io
import tempfile
import threading
from compression import zstd
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import requests
from click.testing import CliRunner

from foldgauge.cli import main
from foldgauge.errors import InputError
from foldgauge.structures.read import InputEntry
from foldgauge.structures.sources import Limits
from foldgauge.structures.write import to_pdb
from foldgauge.web import structures
from foldgauge.web.limits import WebLimits

from ..proteins import create_tar, create_zip, make_trimer


def post_files(url, files, **fields):
    return requests.post(url, fields, files=[("files", file) for file in files.items()])


def test_score_route_matches_cli(base_url, models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set.zip").write_bytes(create_zip(models))
    cli_output = CliRunner().invoke(main, ["score", "set.zip", "--consensus", "--annotate", "out"])
    upload = {"set.zip": create_zip(models)}
    assert (
        post_files(f"{base_url}/api/score", upload, consensus=True, format="csv").text
        == cli_output.stdout
    )
    rows = post_files(f"{base_url}/api/score", upload, consensus=True).json()["models"]
    table = pd.read_csv(io.StringIO(cli_output.stdout)).rename(
        columns={"residues": "residue_count"}
    )
    assert rows == [row.dropna().to_dict() for _, row in table.iterrows()]
    annotated = post_files(f"{base_url}/api/annotate", upload, file="set.zip/bent_half.pdb")
    assert annotated.text == Path("out/bent_half.pdb").read_text()


def test_predict_routes_match_cli(base_url, finished_study):
    table = requests.get(f"{base_url}/api/examples/table.csv").text
    arguments = ["predict", "--model", "neighbors", "--study", str(finished_study)]
    cli_output = CliRunner().invoke(main, arguments, input=table).stdout
    fields = {"model": "neighbors", "format": "csv"}
    response = requests.post(f"{base_url}/api/predict/table", fields, files={"file": table})
    assert response.text == cli_output
    assert response.headers["Content-Disposition"].endswith("predictions.regression.neighbors.csv")

    rows = pd.read_csv(io.StringIO(table)).rename(columns=str.lower).to_dict("records")
    results = requests.post(
        f"{base_url}/api/predict", json={"rows": rows, "model": "neighbors"}
    ).json()
    expected = pd.read_csv(io.StringIO(cli_output))
    for column in ("predicted_rmsd", "lower_90", "upper_90"):
        assert [result[column] for result in results] == pytest.approx(expected[column], rel=1e-5)
    assert sum(results[0]["distribution"]["probabilities"]) == pytest.approx(1)


def test_predict_table_returns_column_per_model_for_wildcard(base_url):
    names = requests.get(f"{base_url}/api/models").json()["test_rmse"]
    table = requests.get(f"{base_url}/api/examples/table.csv").text
    response = requests.post(f"{base_url}/api/predict/table", {"model": "*"}, files={"file": table})
    assert len(names) == 20
    assert "regression.boosting" in names
    assert set(names) < set(response.json()["columns"])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('{"rows": [{"F1": 1}]}', "Row 1 has no value for F2"),
        ('{"rows": [{"F1": NaN}]}', "rows.0.F1: Input should be"),
        ('{"rows": [{"F1": null}]}', "Row 1 has no value for F1"),
        ('{"rows": []}', "rows: List should have at least 1"),
        ('{"rows": [{}], "model": "../../model.pkl.zst"}', "No trained model is named"),
        ('{"rows": [{}], "model": "\\ud800"}', "model"),
    ],
)
def test_predict_returns_422_for_invalid_rows(base_url, body, message):
    response = requests.post(
        f"{base_url}/api/predict", body, headers={"Content-Type": "application/json"}
    )
    assert response.status_code == 422
    assert message in response.json()["detail"]


def test_predict_table_rejects_structures_for_tabular_study(base_url, models):
    response = requests.post(
        f"{base_url}/api/predict/table", files={"file": ("a.zip", create_zip(models))}
    )
    assert response.status_code == 422
    assert "F1, which can't be computed from a structure; score it" in response.json()["detail"]


def test_score_escapes_file_names_and_deletes_uploads(base_url, models, tmp_path, monkeypatch):
    (temporary_directory := tmp_path / "a/b/scratch").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    crystal = models["crystal.pdb"]
    files = {
        "=SUM(1).pdb": crystal,
        "../../up.zip": create_zip({"../../../out.pdb": crystal}),
        "broken.pdb": b"text",
    }
    response = post_files(f"{base_url}/api/score", files, format="csv")
    assert response.headers["X-Left-Out"] == "1"
    names = set(pd.read_csv(io.StringIO(response.text))["file"])
    assert names == {"'=SUM(1).pdb", "../../up.zip/../../../out.pdb"}
    special_name = 'é"\r\nX: y.pdb'
    annotated = post_files(
        f"{base_url}/api/annotate",
        {"a.zip": create_zip({special_name: crystal})},
        file=f"a.zip/{special_name}",
    )
    assert annotated.headers["Content-Disposition"].endswith("''%C3%A9%22%0D%0AX%3A%20y.lddt.pdb")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_score_and_annotate_accept_non_utf8_bytes(base_url, models):
    crystal = models["crystal.pdb"]
    ranking = post_files(
        f"{base_url}/api/score", {"a.tar": create_tar([("é.pdb", crystal)])}
    ).json()
    assert ranking["models"][0]["file"] == "a.tar/\\udce9.pdb"
    annotated = post_files(
        f"{base_url}/api/annotate", {"b.pdb": crystal.replace(b" CB ", b" C\xff ", 1)}
    )
    assert b" C\xff " in annotated.content


def test_api_rejects_server_paths_and_foreign_host_header(base_url, finished_study):
    path = str(finished_study / "params.yaml")
    assert requests.post(f"{base_url}/api/score", {"files": path}).status_code == 422
    assert (
        "no readable file named"
        in post_files(f"{base_url}/api/annotate", {"a": b"x"}, file=path).text
    )
    assert (
        requests.get(f"{base_url}/api/models", headers={"Host": "example.org"}).status_code == 400
    )


def test_api_rejects_post_with_foreign_origin_and_allows_links(start_server):
    with start_server(None) as base_url:
        for headers, status in [
            ({"Sec-Fetch-Site": "same-site"}, 403),
            ({"Origin": "null"}, 403),
            ({"Origin": base_url + "0"}, 403),
            ({"Origin": base_url}, 422),
            ({"Sec-Fetch-Site": "same-origin"}, 422),
        ]:
            assert requests.post(f"{base_url}/api/score", headers=headers).status_code == status
        assert requests.get(base_url, headers={"Sec-Fetch-Site": "cross-site"}).ok


def test_score_matches_cli_for_compressed_job_with_copies(start_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = to_pdb(make_trimer()).encode()
    alphafold2 = dict.fromkeys(["ranked_0.pdb", "unrelaxed_model_1_multimer_v3_pred_0.pdb"], model)
    alphafold2["ranking_debug.json"] = b'{"order": ["model_1_multimer_v3_pred_0"]}'
    files = {
        "kinase.zip": create_zip(alphafold2),
        "dimer_model_0.pdb.zst": zstd.compress(to_pdb(make_trimer()[:100]).encode()),
        "confidence_dimer_model_0.json.zst": zstd.compress(b'{"iptm": 0.625}'),
    }
    for name, content in files.items():
        Path(name).write_bytes(content)
    expected = CliRunner().invoke(main, ["score", "kinase.zip", "dimer_model_0.pdb.zst"]).stdout
    with start_server(None) as base_url:
        assert post_files(f"{base_url}/api/score", files, format="csv").text == expected
        rows = post_files(f"{base_url}/api/score", files).json()["models"]
    assert [(row["job"], row.get("iptm")) for row in rows] == [("kinase", None), ("dimer", 0.625)]


def test_api_reports_each_exceeded_limit(start_server, finished_study, models):
    crystal = models["crystal.pdb"]
    structure_limits = Limits(files=3, total_bytes=10**6, model_atoms=1500)
    limits = WebLimits(
        200_000, table_bytes=5000, table_rows=5, models=2, structures=structure_limits
    )
    atoms = b"".join(line for line in crystal.splitlines(True) if line.startswith(b"ATOM"))
    oversized_uploads = {
        "limit of 0.2 MB": {"a.pdb": crystal * 3},
        "limit of 3 files": {"a.zip": create_zip(dict.fromkeys("abcd", b""))},
        "limit of 1 MB unpacked": {"a.gz": gzip.compress(b" " * 2_000_000)},
        "limit of 1,500 atoms": {"a.gz": gzip.compress(atoms + b"TER\n" + atoms)},
        "limit of 2 models": {"a.zip": create_zip(dict.fromkeys("abc", crystal))},
    }
    with start_server(finished_study, limits) as base_url:
        for message, files in oversized_uploads.items():
            assert message in post_files(f"{base_url}/api/score", files).json()["detail"]
        headers = {"Content-Type": "multipart/form-data; boundary=b"}
        start = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
        chunked = requests.post(
            f"{base_url}/api/score", iter([start, crystal * 3]), headers=headers
        )
        assert chunked.status_code == 413
        table = requests.get(f"{base_url}/api/examples/table.csv").text
        for message, file in {"5 rows": table, "0.005 MB": create_zip({"a": b" " * 9999})}.items():
            assert (
                message in requests.post(f"{base_url}/api/predict/table", files={"file": file}).text
            )


@pytest.mark.filterwarnings("error:A generator produced by joblib")
def test_score_is_deterministic_under_concurrency_after_cancellation(
    start_server, models, small_tasks
):
    def cancel_on_progress(text, completed=0, total=0):
        if completed:
            raise KeyboardInterrupt

    upload = {"a.zip": create_zip(models)}
    files = structures.read_models(
        [InputEntry(f"{n}.pdb", models["crystal.pdb"]) for n in range(12)], WebLimits()
    )
    with pytest.raises(KeyboardInterrupt):
        structures.rank_models(files, False, cancel_on_progress)
    with start_server(None) as base_url, ThreadPoolExecutor(4) as clients:
        results = list(
            clients.map(lambda _: post_files(f"{base_url}/api/score", upload).json(), range(4))
        )
    assert len(results[0]["models"]) == len(models)
    assert all(response == results[0] for response in results)


def test_score_distinguishes_archive_members_with_same_name(base_url, models):
    members = [("model.pdb", models[name]) for name in ("bent_thrice.pdb", "crystal.pdb")]
    upload = {"a.tar": create_tar(members)}
    rows = post_files(f"{base_url}/api/score", upload, residues=True).json()["models"]
    traces = {row["file"]: row["residues"] for row in rows}
    for file, name in {"model.pdb": "bent_thrice.pdb", "model.pdb (2)": "crystal.pdb"}.items():
        single_upload = {name: models[name]}
        (row,) = post_files(f"{base_url}/api/score", single_upload, residues=True).json()["models"]
        assert traces[f"a.tar/{file}"] == row["residues"]
        annotated = post_files(f"{base_url}/api/annotate", upload, file=f"a.tar/{file}")
        assert annotated.text == post_files(f"{base_url}/api/annotate", single_upload).text


def test_score_uses_side_file_uploaded_with_model(base_url):
    model = to_pdb(make_trimer()).encode()
    files = {"job_model_0.pdb": model, "confidence_job_model_0.json": b'{"iptm": 0.625}'}
    ranking = post_files(f"{base_url}/api/score", files).json()
    assert ranking["problems"] == []
    assert ranking["models"][0]["iptm"] == 0.625


def test_score_returns_429_over_concurrency_limit(start_server, models, monkeypatch):
    started, release = threading.Event(), threading.Event()

    def wait_then_fail(*_):
        started.set()
        release.wait(60)
        raise InputError("released")

    monkeypatch.setattr(structures, "rank_models", wait_then_fail)
    with (
        start_server(None, WebLimits(max_concurrent_requests=1)) as base_url,
        ThreadPoolExecutor(1) as client,
    ):
        first = client.submit(post_files, f"{base_url}/api/score", models)
        assert started.wait(60)
        assert requests.get(base_url).ok
        assert post_files(f"{base_url}/api/score", models).status_code == 429
        release.set()
        assert first.result().status_code == 422


def test_routes_name_training_command_without_study(start_server):
    with start_server(None) as base_url:
        for path, status in (("features", 200), ("results", 200), ("api/models", 409)):
            response = requests.get(f"{base_url}/{path}")
            assert (response.status_code, "./run dvc repro" in response.text) == (status, True)
