"""The one family of errors that the library raises. Each message names the file and the cause."""

from importlib.util import find_spec


class AffordantError(Exception):
    """Base of every error that affordant raises on purpose."""


class InputError(AffordantError, ValueError):
    """A photo, mask or other input can't be used."""


class UsageError(AffordantError, ValueError):
    """The call itself is wrong: an unknown action, setting or device."""


class UnknownActionError(UsageError, KeyError):
    """The model or result has no such action."""

    __str__ = Exception.__str__  # KeyError would wrap the message in quotes


class UnknownNameError(UsageError):
    """The model knows no kind of object by that word."""


class DatasetError(AffordantError):
    """A dataset's layout or labels are wrong."""


class ModelError(AffordantError):
    """A model folder or its backbone can't be loaded."""


class TrainingError(AffordantError):
    """A training run can't start or can't go on."""


class OutputError(AffordantError):
    """A result can't be written."""


class MissingExtraError(AffordantError, ImportError):
    """The job needs an optional part of the package."""


def has_modules(*modules: str) -> bool:
    return all(find_spec(module) for module in modules)


def require_extra(extra: str, job: str, *modules: str) -> None:
    """Raise with the install line unless all of `modules` can be imported."""
    if not has_modules(*modules):
        raise MissingExtraError(
            f"{job} needs the '{extra}' extra. In the affordant checkout, run: pip install \".[{extra}]\""
        )
