"""Copies the source table to data/raw."""

import hashlib
from importlib.resources import files

from foldgauge.atomic_io import write_bytes
from foldgauge.errors import InputError
from foldgauge.study.layout import Study
from foldgauge.study.sources import STRUCTURES_MARKER, contains_structures, resolve_source_path
from foldgauge.tables import casp
from foldgauge.tables.download import download_verified, has_digest
from foldgauge.tables.limits import MAX_BYTES, check_size


def main() -> None:
    """Write the raw table if it changed, and delete the outputs of removed models."""
    study = Study()
    study.delete_removed_models()  # The report stage depends on all of data/models.
    data = study.params.data
    existing = study.raw_table.read_bytes() if study.raw_table.exists() else b""
    if data.source == "casp":
        content = existing if has_digest(existing, casp.SHA256) else _fetch_casp_table(data.mirror)
    elif data.source == "synthetic":
        from foldgauge.tables.synthetic import generate_synthetic_table

        table = generate_synthetic_table(data.synthetic_rows, study.params.seed)
        content = table.to_csv(index=False, lineterminator="\n").encode()
    elif contains_structures(path := resolve_source_path(data.source)):
        # The table includes the shipped scorer's predictions, so it depends on the scorer.
        scorer = hashlib.sha256((files("foldgauge") / "scorer.npz").read_bytes()).hexdigest()
        content = STRUCTURES_MARKER + f"scorer {scorer}\n".encode()
    elif path.is_file():
        check_size(path.stat().st_size, MAX_BYTES, data.source)
        content = path.read_bytes()
    else:
        raise InputError(
            f"data.source is {data.source!r}: should be casp, synthetic, a file or a directory"
        )
    if content != existing or not content:
        write_bytes(study.raw_table, content)


def _fetch_casp_table(mirror: str | None) -> bytes:
    mirror_file = resolve_source_path(mirror or "") / casp.FILE_NAME
    if mirror_file.is_file():
        content = mirror_file.read_bytes()
        if not has_digest(content, casp.SHA256):
            raise InputError(
                f"{mirror_file} is not the UCI table (its SHA-256 differs); get it again from "
                f"{casp.URLS[0]}, or name your own table in data.source"
            )
        return content
    try:
        return download_verified(casp.URLS, casp.FILE_NAME, casp.SHA256)
    except InputError as error:
        raise InputError(
            f"Can't download the CASP table: {error}. Get {casp.URLS[0]}, "
            f"and unzip it to {mirror_file.resolve()}"
        ) from None
