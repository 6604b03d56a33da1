"""Reduces a job to one file per sample, and finds the models that lack their peers' confidence."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from foldgauge.scoring.assessment import Assessment
from foldgauge.scoring.heads.complexes import IPSAE, IPTM
from foldgauge.scoring.heads.residues import PLDDT
from foldgauge.structures.predictors.base import ModelDirectory
from foldgauge.structures.predictors.registry import iterate_samples, strip_model_extensions
from foldgauge.structures.side_files import SideFiles
from foldgauge.structures.sources import strip_duplicate_suffix
from foldgauge.structures.structure import Structure

_INTERFACE_CONFIDENCE, _RESIDUE_CONFIDENCE = "ipTM", "pLDDT"


class SampleIdentity(NamedTuple):
    """Which prediction a model is. It depends on no other input."""

    job: str = ""
    """The predictor's job name, or else the file's name without extensions."""
    name: str | None = None
    """Unique in the job; None if the file's name does not specify the sample."""
    directory: PurePath | None = None
    """The job's directory; None if no predictor names its files like this one."""
    priority: int = 0
    file: SideFiles | None = None
    fingerprint: bytes = b""
    """A hash of the sequence and the Cα coordinates, at the precision of the PDB format."""


def identify_sample(structure: Structure) -> SampleIdentity:
    """Identify a model by the name of its file and by its coordinates."""
    coordinates = np.rint(structure.ca * 1000).astype(np.int64)
    fingerprint = hashlib.sha256(structure.sequence.encode() + coordinates.tobytes()).digest()
    if not (origin := structure.origin):
        return SampleIdentity(fingerprint=fingerprint)
    if file := origin.side_files:
        for predictor, sample in iterate_samples(ModelDirectory(file, origin.file)):
            job = sample.job.encode(errors="backslashreplace").decode() or predictor.name
            return SampleIdentity(
                job, sample.name, sample.directory, sample.priority, file, fingerprint
            )
    job = strip_model_extensions(PurePath(strip_duplicate_suffix(origin.file)).name)
    return SampleIdentity(job, file=file, fingerprint=fingerprint)


def find_copies(
    identities: Sequence[SampleIdentity], assessments: Sequence[Assessment]
) -> dict[int, int]:
    """Map the index of each copy among one target's models to that of its sample's representative.

    Files are copies if their names specify the same sample. A file whose name specifies none is a
    copy if it has the coordinates of a sample of its job, or of a model with more confidence.
    """
    file_counts = Counter(identity.file for identity in identities)

    def get_preference(index: int) -> tuple[int, bool, int]:
        identity = identities[index]
        return len(assessments[index].evidence), identity.name is not None, identity.priority

    # The models of one file have its name, but are different samples.
    indices = [
        index
        for index, identity in enumerate(identities)
        if identity.file and file_counts[identity.file] == 1
    ]
    indices.sort(key=get_preference, reverse=True)
    representatives: dict[int, int] = {}
    by_key: dict[tuple, int] = {}
    by_fingerprint: dict[bytes, int] = {}
    for index in sorted(indices, key=lambda index: identities[index].name is None):
        job, name, directory, _, file, fingerprint = identities[index]
        assert file
        location = file.member and file.path, directory, file.repeat
        representative = index
        if name is not None:
            representative = by_key.setdefault((location, job, name), index)
            by_key.setdefault((location, fingerprint), representative)
        elif directory:
            representative = by_key.get((location, fingerprint), index)
            if representative == index:  # as `ranked_0.pdb` and `.cif` without their ranking
                stem = strip_model_extensions(file.model)
                representative = by_key.setdefault((location, stem), index)
        twin = by_fingerprint.setdefault(fingerprint, representative)
        lacks_evidence = set(assessments[index].evidence) < set(assessments[twin].evidence)
        if representative == index and name is None and lacks_evidence:
            representative = twin
        representatives[index] = representatives.get(representative, representative)
    return {index: other for index, other in representatives.items() if index != other}


def describe_copies(
    identities: Sequence[SampleIdentity], copies: dict[int, int]
) -> dict[int, list[str]]:
    """Return the notes for each representative in the result of `find_copies`."""
    notes: dict[int, list[str]] = defaultdict(list)
    for index, representative in copies.items():
        identity = identities[index]
        note = "the job's other files of the same sample get no row"
        if identity.file and identity.directory != identities[representative].directory:
            note = f"its copy {identity.file.model} gets no row"
        if note not in notes[representative]:
            notes[representative].append(note)
    return notes


def find_missing_confidence(
    assessments: Sequence[Assessment], is_experimental: Sequence[bool]
) -> list[tuple[str, ...]]:
    """Return the types of confidence that each of a target's models lacks and its peers have.

    pLDDT is expected only if half of the models have it, so that one misclassified B-factor column
    cannot decide a ranking. An experimental structure has no predictor, and lacks nothing.
    """
    evidence = [set(assessment.evidence) for assessment in assessments]
    has_interface = [bool(names & {IPTM, IPSAE}) for names in evidence]
    has_plddt = [PLDDT in names for names in evidence]
    expects_interface = any(has_interface)
    expects_plddt = 2 * sum(has_plddt) >= len(assessments) - sum(is_experimental)
    return [
        (_INTERFACE_CONFIDENCE,) * (expects_interface and not interface and not experimental)
        + (_RESIDUE_CONFIDENCE,) * (expects_plddt and not plddt and not experimental)
        for interface, plddt, experimental in zip(
            has_interface, has_plddt, is_experimental, strict=True
        )
    ]


def get_comparable_scores(assessments: Sequence[Assessment]) -> list[float]:
    """Return the ranking scores of a target's models, without ipSAE if one has only ipTM.

    Some predictors write no PAE, so its absence is no reason to rank a model last.
    """
    if not any(IPTM in entry.evidence and IPSAE not in entry.evidence for entry in assessments):
        return [entry.rank_score for entry in assessments]
    return [
        entry.rank_score if np.isnan(entry.dockq_without_ipsae) else entry.dockq_without_ipsae
        for entry in assessments
    ]
