"""Explicit keys for the stored state of a class, so that its attributes can be renamed."""

from collections.abc import Mapping
from typing import Any, ClassVar


def declare_keys(*keys: str, **renamed_keys: str) -> dict[str, str]:
    """Map stored keys to attribute names.

    Users' files contain the keys, so a key must never change. To rename an attribute, move its key
    from `keys` to `renamed_keys`.

    Examples
    --------
    >>> declare_keys("coef_", shares_="probabilities_")
    {'coef_': 'coef_', 'shares_': 'probabilities_'}
    """
    return {key: key for key in keys} | renamed_keys


class Stateful:
    """Mixin for a class that `models.storage` stores as the values of its `state_keys`.

    Pickles use the same keys, because another library's estimator may contain one of ours. They
    also keep undeclared attributes, such as those of a user's subclass.
    """

    state_keys: ClassVar[Mapping[str, str]]

    def __getstate__(self) -> dict[str, Any]:
        keys = {attribute: key for key, attribute in self.state_keys.items()}
        return {keys.get(name, name): value for name, value in vars(self).items()}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update({self.state_keys.get(key, key): value for key, value in state.items()})
