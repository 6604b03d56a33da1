"""Maps a model's chains and residues to the indices of a predictor's confidence files.

A predictor indexes all chains, including ligands and nucleic acids. Its matrices have one row per
token, which is a residue or an atom.
"""

from collections import Counter
from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np

from foldgauge.errors import InputError
from foldgauge.structures.predictors.base import ConfidenceRecord, PredictorLayout, TokenRule
from foldgauge.structures.residues import CA
from foldgauge.structures.structure import Origin, Structure

type ChainOrder = tuple[str, ...]
"""The model's chain name for each of the predictor's chain indices."""

_DEFAULT_CHAIN_NAMES = ascii_uppercase + ascii_lowercase + digits
# The mean differences in pLDDT, on a scale of 1, that rounding to two decimals explains.
_PERCENT_TOLERANCE, _FRACTION_TOLERANCE, _MEAN_TOLERANCE = 0.001, 0.005, 0.01


class TokenizedModel:
    """All components (residues, nucleotides and ligands) of a model's file, by chain."""

    def __init__(
        self, structure: Structure, origin: Origin, indices: np.ndarray, predictor: PredictorLayout
    ) -> None:
        self._origin, self._indices, self._predictor = origin, indices, predictor
        chains = origin.chains.astype(object)
        self.chain_names = {
            label: str(chains[indices[rows[0]]]) for label, rows in structure.chain_rows.items()
        }
        """The file's name of each protein chain, by its label in the structure."""
        name_counts = Counter(self.chain_names.values())
        for label, rows in structure.chain_rows.items():
            if name_counts[self.chain_names[label]] > 1:  # chains without distinct names
                self.chain_names[label] = chains[indices[rows]] = label
        self._components = {name: np.flatnonzero(chains == name) for name in dict.fromkeys(chains)}
        self.file_order: ChainOrder = tuple(self._components)
        self._is_polymer = np.zeros(len(chains), bool)
        for name, components in self._components.items():
            # A chain of one component is a ligand, even if it is a standard amino acid.
            self._is_polymer[components] = len(components) > 1 and (
                name in self.chain_names.values() or origin.standard[components].any()
            )
        self._b_factors = _get_ca_b_factors(structure, origin)

    def list_chain_orders(self, declared: Sequence[str]) -> list[ChainOrder]:
        """Return the possible orders, most likely first. `declared` is from a confidence file."""
        orders = [self.file_order]
        # Early versions of AlphaFold-Multimer start at B.
        if set(self.file_order) in (
            set(_DEFAULT_CHAIN_NAMES[start : start + len(self.file_order)]) for start in (0, 1)
        ):
            by_name = tuple(sorted(self.file_order, key=_DEFAULT_CHAIN_NAMES.index))
            has_moved_ligands = self._predictor.chain_order == "ligands_last" and (
                self._select_polymers(by_name) == self._select_polymers(self.file_order)
            )
            is_preferred = self._predictor.chain_order == "name" or has_moved_ligands
            orders.insert(0 if is_preferred else 1, by_name)
        if set(declared) >= set(self.chain_names.values()):
            orders.insert(0, tuple(declared))
        return list(dict.fromkeys(orders))

    def select_pae(self, record: ConfidenceRecord, order: ChainOrder) -> np.ndarray | None:
        """Return the PAE between the structure's residues."""
        if record.pae is None:
            return None
        tokens = self._locate_tokens(len(record.pae), record.token_chains, order)
        return record.pae[np.ix_(tokens, tokens)]

    def validate_plddt(self, record: ConfidenceRecord, order: ChainOrder) -> bool:
        """Raise InputError if the pLDDT differs from the model's. Return whether it was compared.

        A comparison by residue also confirms `order`.
        """
        if self._b_factors is None:
            return False
        # A mean over tokens can be recomputed only if all of them are standard amino acids.
        origin = self._origin
        is_protein_only = len(self._indices) == len(origin.standard) and origin.standard.all()
        if record.mean_plddt is not None and is_protein_only:
            mean = self._b_factors.mean() / _get_scale(self._b_factors)
            _require_close(record.mean_plddt - mean, _MEAN_TOLERANCE)
        if (plddt := record.token_plddt) is not None:
            positions = self._locate_tokens(len(plddt), record.token_chains, order)
        elif (plddt := record.atom_plddt) is not None:
            if len(plddt) != origin.heavy_atoms.sum() or set(order) != set(self.file_order):
                return False  # Atoms were added or removed after the prediction.
            positions = self._accumulate_counts(origin.heavy_atoms, order)
        else:
            return False
        scales = _get_scale(plddt), _get_scale(self._b_factors)
        differences = plddt[positions] / scales[0] - self._b_factors / scales[1]
        tolerance = _FRACTION_TOLERANCE if min(scales) == 1 else _PERCENT_TOLERANCE
        _require_close(differences[origin.standard[self._indices]], tolerance)
        return True

    def _select_polymers(self, order: ChainOrder) -> list[str]:
        return [name for name in order if self._is_polymer[self._components[name][0]]]

    def _count_tokens(self, rule: TokenRule) -> np.ndarray:
        is_single = {
            "residue": np.ones_like(self._is_polymer),
            "atomize_nonstandard": self._is_polymer & self._origin.standard,
            "atomize_ligands": self._is_polymer,
        }
        return np.where(is_single[rule], 1, self._origin.heavy_atoms)

    def _locate_tokens(
        self, token_count: int, token_chains: np.ndarray | None, order: ChainOrder
    ) -> np.ndarray:
        """Return the token of each residue of the structure."""
        alternatives = [self._count_tokens(rule) for rule in self._predictor.token_rules]
        if token_chains is None:
            counts = next((counts for counts in alternatives if counts.sum() == token_count), None)
            if counts is None or set(order) != set(self.file_order):
                expected = alternatives[0].sum()
                raise InputError(f"it has {token_count} tokens, and the model {expected}")
            return self._accumulate_counts(counts, order)
        if len(token_chains) != token_count:
            raise InputError(f"it has {token_count} tokens, and chains for {len(token_chains)}")
        if (chain_count := token_chains.max() + 1) != len(order):
            raise InputError(f"it has {chain_count} chains, and the model {len(order)}")
        # With the chain of each token known, other chains may be absent or tokenized in any way.
        positions = np.zeros(len(self._is_polymer), int)
        alternatives.append(self._origin.heavy_atoms)  # a peptide that was given as a ligand
        for name in self.chain_names.values():
            components = self._components[name]
            tokens = np.flatnonzero(token_chains == order.index(name))
            options = [counts[components] for counts in alternatives]
            counts = next((counts for counts in options if counts.sum() == len(tokens)), None)
            if counts is None:
                raise InputError(
                    f"its chain lengths differ from the model's: chain {name} has {len(tokens)} "
                    f"tokens, and in the model {options[0].sum()}"
                )
            positions[components] = tokens[_compute_ca_offsets(counts)]
        return positions[self._indices]

    def _accumulate_counts(self, counts: np.ndarray, order: ChainOrder) -> np.ndarray:
        """Return each residue's position in a list with `counts` entries per component."""
        components = np.concatenate([self._components[name] for name in order])
        positions = np.zeros(len(counts), int)
        positions[components] = _compute_ca_offsets(counts[components])
        return positions[self._indices]


def _compute_ca_offsets(counts: np.ndarray) -> np.ndarray:
    """Return the offset of each component's Cα entry, which follows N if it has several."""
    return np.cumsum(counts) - counts + (counts > 1)


def _get_ca_b_factors(structure: Structure, origin: Origin) -> np.ndarray | None:
    """Return the B-factors of the Cα atoms, unless another program has evidently replaced them."""
    if structure.b_factors is None or origin.annotated:
        return None
    values = structure.b_factors[:, CA].astype(float)
    return values if 0 < values.min() < values.max() <= 100 else None


def _get_scale(plddt: np.ndarray) -> int:
    return 100 if plddt.max() > 1 else 1


def _require_close(differences: np.ndarray | float, tolerance: float) -> None:
    if np.size(differences) and np.abs(differences).mean() > tolerance:
        raise InputError("its pLDDT differs from the model's")
