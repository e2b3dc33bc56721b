"""What users see when their input is wrong or doubtful."""

import difflib
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class HoldfastError(ValueError):
    """A mistake in the input. The message names the cause and the remedy.

    Examples:
        >>> from holdfast import HoldfastError, load
        >>> try:
        ...     load("nowhere")
        ... except HoldfastError as error:
        ...     print("nowhere" in str(error))
        True
    """

    def __str__(self) -> str:
        return for_the_caller(super().__str__())


class HoldfastWarning(UserWarning):
    """The work goes on, but perhaps not as the user meant.

    Examples:
        >>> import warnings
        >>> from holdfast import HoldfastWarning
        >>> warnings.simplefilter("error", HoldfastWarning)  # Stop at any doubt.
    """


_notes: ContextVar[list[str]] = ContextVar("notes")
_is_quiet = ContextVar("is quiet", default=False)
_is_a_command = threading.Event()
# Quoted text is the user's, and is passed over.
_OPTION = re.compile(
    r"""(?<!\w)'[^']*'|(?<![\w-])--(?:
        type\ (?P<column>.+?)=(?P<kind>number|category|date)
        | (?P<task>task\ regression)
        | (?P<valued>metric|algorithm)\ (?P<value>[a-z]+-[a-z]+|auto|multicause)
        | (?<=pass\ --)keep\ (?P<kept>.+?)(?=\.?$|\.\ )
        | (?P<name>[a-z][a-z-]*)
    )""",
    re.VERBOSE,
)
_ARGUMENTS = {"shift": "shifts", "weight": "sample_weight", "row": "rows", "cause": "causes"}
_ARGUMENTS |= {"workers": "n_jobs", "attribute": "attributes"}
_OF_COMMANDS_ALONE = ("out", "data", "max-rows", "encoding", "separator")


@contextmanager
def as_a_command() -> Iterator[None]:
    _is_a_command.set()
    try:
        yield
    finally:
        _is_a_command.clear()


def for_the_caller(message: str) -> str:
    """Messages are written with the command's options. Python's callers get its arguments."""

    def argument(found: re.Match[str]) -> str:
        if found["kind"]:
            return f"types={{{found['column']!r}: {found['kind']!r}}}"
        if found["task"]:
            return "InvariantRegressor"
        if found["valued"] or found["kept"]:
            return f"{found['valued'] or 'keep'}={found['value'] or found['kept']!r}"
        if not (name := found["name"]) or name in _OF_COMMANDS_ALONE:
            return found[0]
        return f"{_ARGUMENTS.get(name, name.replace('-', '_'))}="

    return message if _is_a_command.is_set() else _OPTION.sub(argument, message)


@contextmanager
def noting() -> Iterator[list[str]]:
    """Keeps the warnings given meanwhile, whether or not they are shown."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)


@contextmanager
def quietly() -> Iterator[list[str]]:
    """Keeps the warnings given meanwhile to itself. Those of other threads still show."""
    token = _is_quiet.set(True)
    try:
        with noting() as notes:
            yield notes
    finally:
        _is_quiet.reset(token)


def warn(message: str) -> None:
    if message not in (notes := _notes.get([])):
        notes.append(message)
    if not _is_quiet.get():
        warnings.warn(for_the_caller(message), HoldfastWarning, stacklevel=2)


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quoted names for a message, cut short where they are many."""
    quoted = [repr(str(name)[:60]) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def printable(text: str) -> str:
    """With control codes spelt out, since a terminal would obey them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda code: repr(code[0])[1:-1], text)


def rounded(number: float, digits: int = 4) -> str:
    """For a message: so many significant digits, but a large number whole, with no exponent."""
    return f"{number:.0f}" if 10**digits - 1 < abs(number) < 1e15 else f"{number:.{digits}g}"


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them all."""
    by_folded = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=0.7)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {listing(by_folded.values(), 20)}."


def one_of(value: object, options: Iterable[str], what: str) -> str:
    """The option that `value` spells, whatever its case and padding."""
    known = list(options)
    folded = str(value).strip().casefold()
    if folded not in known:
        raise HoldfastError(f"Unknown {what} {value!r}. {suggestion(value, known)}")
    return folded


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Says where a mistake is, for work on several files."""
    try:
        yield
    except HoldfastError as error:
        if str(place) in str(error):
            raise
        raise HoldfastError(f"In {place}: {error.args[0]}") from error
