"""The progress bar. It is drawn on standard error, and only for a person."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[str, float], None]]:
    """Gives a function to call with a job's state and the share that is done."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    watched = console.is_terminal or console.is_jupyter
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not watched) as bar:
        task = bar.add_task(title, total=1)

        def show(state: str, done: float) -> None:
            bar.update(task, completed=done, description=f"{title} (queued)" if state == "queued" else title)

        yield show
