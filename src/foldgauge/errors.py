"""The exceptions and warnings that foldgauge reports to users."""

from collections.abc import Collection


class InputError(ValueError):
    """An input or a parameter is invalid. The message is one line and names the cause.

    Examples
    --------
    >>> from foldgauge import InputError, minimize
    >>> try:
    ...     minimize(sum, [(1, 0)])
    ... except InputError as error:
    ...     print(error)
    bounds[0] is (1.0, 0.0): low exceeds high.
    """


class FileFormatError(InputError):
    """A file is corrupt, ambiguous, or in an unsupported format."""


class LimitExceededError(InputError):
    """An input exceeds a documented size limit."""


class UntrustedModelError(InputError):
    """Loading a model would execute code that it stores, and `trust` is False."""


class WorkerError(InputError):
    """A worker process or the Dask cluster failed."""


class InputWarning(UserWarning):
    """An input was accepted, but a part of it was skipped or interpreted."""


def require_choice(category: str, name: str, choices: Collection[str]) -> None:
    """Raise InputError unless `name` is in `choices`."""
    if name not in choices:
        raise InputError(f"unknown {category} {name!r}; choose from {', '.join(choices)}")


def format_user_error(error: BaseException) -> str | None:
    """Return the message of an error that the user can fix, and None for other exceptions."""
    if isinstance(error, RuntimeError) and str(error).startswith("cannot cache function"):  # Numba
        return "Numba has no writable cache directory; set NUMBA_CACHE_DIR to one"
    return str(error) if isinstance(error, InputError | OSError) else None
