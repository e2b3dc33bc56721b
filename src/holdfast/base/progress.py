"""Progress on standard error: a bar in a terminal or notebook, and a few lines in a log."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

# Gets the share of all the work that was just done.
Progress = Callable[[float], None]

_LINES = 4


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


def _log_lines(console: Console, title: str) -> Progress:
    lock, done = threading.Lock(), 1e-9

    def advance(share: float) -> None:
        nonlocal done
        with lock:
            before, done = int(done * _LINES), done + share
            if int(done * _LINES) > before:
                console.print(f"{title}: {int(done * _LINES) / _LINES:.0%}")

    console.print(f"{title}: 0%")
    return advance
