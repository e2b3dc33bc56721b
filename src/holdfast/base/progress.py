"""Progress on standard error: a bar in a terminal or notebook, and a few lines in a log."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

# Gets the share of all the work that was just done.
Progress = Callable[[float], None]

_LINES, _SECONDS_OF_SILENCE = 4, 60
_UNITS = ((3600, "h"), (60, "min"), (1, "s"))


@contextmanager
def show_progress(verbose: bool | None, title: str = "Training") -> Iterator[Progress]:
    """With `verbose` None, only where a person is watching."""
    console = Console(stderr=True)
    watched = console.is_terminal or console.is_jupyter
    if not (watched if verbose is None else verbose):
        yield lambda share: None
    elif watched:
        with progress.Progress(console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(title, total=1)
            yield lambda share: bar.advance(task, share)
    else:
        yield _log_lines(console, title)


def part_of(progress: Progress, share: float) -> Progress:
    """For some work that is this share of the whole."""
    return lambda done: progress(share * done)


def _log_lines(console: Console, title: str) -> Progress:
    lock, done = threading.Lock(), 1e-9
    start = last = time.monotonic()

    def advance(share: float) -> None:
        nonlocal done, last
        with lock:
            before, done, now = int(done * _LINES), done + share, time.monotonic()
            if int(done * _LINES) > before or now - last > _SECONDS_OF_SILENCE:
                left, last = _time_left((now - start) * (1 - done) / done), now
                console.print(f"{title}: {min(done, 1):.0%}{left}")

    console.print(f"{title}: 0%")
    return advance


def _time_left(seconds: float) -> str:
    if seconds < 1:
        return ""
    size, unit = next(pair for pair in _UNITS if seconds >= 1.5 * pair[0] or pair[0] == 1)
    return f", about {round(seconds / size)} {unit} left"
