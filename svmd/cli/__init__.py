"""The `svmd` command. Its modules import only typer at the top, so that `svmd --help` is quick."""

import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer

from svmd.cli import aliases, datasets, jobs, keys, models, predict, service, train
from svmd.cli.serve import serve
from svmd.cli.terminal import tell
from svmd.errors import SvmdError, SvmdWarning, Unreachable

FAILED, UNREACHABLE = 1, 3

cli = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
COMMANDS: dict[str, Callable[..., Any]] = {
    "serve": serve,
    "status": service.status,
    "example": service.example,
    "train": train.train,
    "predict": predict.predict,
    "score": predict.score,
    "batch": predict.batch,
    "evaluate": predict.evaluate,
    "explain": predict.explain,
    "plot": models.plot,
    "export": models.export,
    "import": models.import_model,
}
for name, command in COMMANDS.items():
    cli.command(name)(command)
for subject in (datasets, models, jobs, aliases, keys):
    cli.add_typer(subject.group)


@cli.callback()
def about(
    version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=service.print_version, help="Show the version.")
    ] = False,
) -> None:
    """Train and serve support vector machines.

    The commands talk to the server at SVMD_URL (by default http://127.0.0.1:8000), with the key in SVMD_API_KEY.
    """


def main() -> None:
    # httpx would load its own, optional command line, which takes longer than the rest of it.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    show_others = warnings.showwarning

    def show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
        if isinstance(message, SvmdWarning):
            tell(f"Warning: {message}", "yellow")
        else:
            show_others(message, *details, **more)

    warnings.showwarning = show_warning
    try:
        cli()
    except SvmdError as error:
        tell(f"Error: {error}", "red")
        sys.exit(UNREACHABLE if isinstance(error, Unreachable) else FAILED)
    except OSError as error:
        tell(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}", "red")
        sys.exit(FAILED)
