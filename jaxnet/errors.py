"""What jaxnet raises, and the small checks that word those errors alike."""

import difflib
import inspect
import itertools
import math
import numbers
import traceback
import warnings
from annotationlib import Format
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

ELSEWHERE = {
    "fc": "dense fullyconnected",
    "conv": "conv2d convolution",
    "pool": "maxpool maxpool2d maxpooling maxpooling2d",
    "avgpool": "averagepool avgpool2d averagepooling2d",
    "global_avgpool": "globalaveragepooling2d adaptiveavgpool2d",
    "regression": "mse mseloss",
    "softmax": "crossentropy crossentropyloss",
    "sigmoid": "logistic",
    "linear": "identity none",
    "silu": "swish",
    "num_neurons": "units outfeatures size",
    "filters": "outchannels channels",
    "sx": "kernelsize kernel poolsize size",
    "drop_prob": "dropout rate p",
    "windowgrad": "rmsprop",
    "method": "optimizer solver",
    "validation": "validationsplit validationdata validationfraction",
    "epochs": "maxiter",
    "patience": "earlystopping",
    "seed": "randomstate",
    "progress": "verbose",
}
"""Our names, and what other libraries call the same thing. Spelling alone would mislead."""

ADVICE = {
    "flatten": "Leave it out: fc layers and losses flatten their input.",
}


class JaxnetError(Exception):
    """The base of every error that jaxnet raises on purpose."""


class DefError(JaxnetError, ValueError):
    """A layer definition or a setting makes no sense."""


class DataError(JaxnetError, ValueError):
    """Inputs, targets or weights do not fit the net."""


class FileError(JaxnetError, OSError):
    """A file cannot be written or read, or does not hold a model."""


class DivergenceError(JaxnetError):
    """The loss or the weights stopped being finite.

    Attributes:
        step: The step that failed, counted from 1.
        model: The model with the last finite weights.
        history: The figures of the epochs that finished.
    """

    def __init__(self, step: int, model: Any, history: dict[str, list[float]]) -> None:
        super().__init__(step, model, history)
        self.step, self.model, self.history = step, model, history

    def __str__(self) -> str:
        return (
            f"Training diverged at step {self.step}: the loss or the weights are no longer finite. "
            "Lower learning_rate, or scale the data (standardize=True). The last finite weights "
            "are in this error's .model; in a notebook, use sys.last_value.model."
        )


class JaxnetWarning(UserWarning):
    """The job was done, but its result is probably not what was wanted."""


def carry(error: BaseException, model: Any) -> None:
    """Puts the model so far on an exception that cuts training short."""
    vars(error).update(model=model, history=model.history)
    error.add_note(
        "The model so far is in this exception's .model, and its history in .history. "
        "In a notebook, use sys.last_value.model."
    )


def warn(message: str) -> None:
    """Issues a `JaxnetWarning`, blamed on the user's line that called into jaxnet."""
    modules = (
        frame.f_globals.get("__name__", "")
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    ours = itertools.takewhile(lambda name: name.startswith(("jaxnet.", "contextlib")), modules)
    warnings.warn(message, JaxnetWarning, stacklevel=1 + len(list(ours)))


@contextmanager
def located(where: str) -> Iterator[None]:
    """Puts `where` in front of the message of a bad def or bad data."""
    try:
        yield
    except (DefError, DataError) as error:
        raise type(error)(f"{where}: {error}") from None


def check_choice(what: str, got: object, choices: Collection[str]) -> None:
    """Raises `DefError` unless `got` is one of `choices`, and suggests the nearest."""
    if isinstance(got, str) and got in choices:
        return
    name = str(got).lower().replace("_", "")
    if name in ADVICE:
        raise DefError(f"unknown {what} {got!r}. {ADVICE[name]}")
    close = [
        ours for ours, theirs in ELSEWHERE.items() if name in theirs.split() and ours in choices
    ]
    close = close or difflib.get_close_matches(str(got).lower(), choices, n=1)
    close = close or [c for c in choices if got == "".join(word[:1] for word in c.split("_"))]
    hint = f"Did you mean {close[0]!r}?" if close else f"Use one of {sorted(choices)}."
    raise DefError(f"unknown {what} {got!r}. {hint}")


def check_int(name: str, got: object, low: int = 1, high: int = 2**31 - 1) -> None:
    """Raises `DefError` unless `got` is a whole number from `low` to `high`."""
    if isinstance(got, bool) or not isinstance(got, numbers.Integral) or int(got) < low:
        raise DefError(f"{name} must be a whole number, {low} or more, got {got!r}.")
    if int(got) > high:
        raise DefError(f"{name} must be at most {high:,}, got {got!r}.")


def check_seed(got: object) -> None:
    """Raises `DefError` unless `got` fits the 32 bits of a seed."""
    check_int("seed", got, 0, 2**32 - 1)


def check_number(name: str, got: Any, low: float = -math.inf, below: float = math.inf) -> None:
    """Raises `DefError` unless `got` is a finite number with ``low <= got < below``."""
    is_number = isinstance(got, numbers.Real) and not isinstance(got, bool)
    if not (is_number and abs(got) < 1e38):
        raise DefError(f"{name} must be a finite number, got {got!r}.")
    if not low <= got < below:
        allowed = f"{low} or more" if below == math.inf else f"in [{low}, {below})"
        raise DefError(f"{name} must be {allowed}, got {got!r}.")


def check_positive(name: str, got: Any) -> None:
    """Raises `DefError` unless `got` is a finite number above 0."""
    check_number(name, got)
    if got <= 0:
        raise DefError(f"{name} must be above 0, got {got!r}.")


def check_flag(name: str, got: object) -> None:
    """Raises `DefError` unless `got` is true or false; the text "false" would count as true."""
    if got not in (True, False):
        raise DefError(f"{name} must be True or False, got {got!r}.")


def required_arguments(function: Callable[..., object]) -> int:
    """How many of a user's function's positional parameters have no default."""
    try:
        # Their annotations may name types that only a type checker imports.
        parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    except ValueError:  # Some built-in functions, such as print, do not say.
        return 0
    return sum(p.default is p.empty and p.kind < p.KEYWORD_ONLY for p in parameters.values())
