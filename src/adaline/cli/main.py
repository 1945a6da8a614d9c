"""The entry point: finds the command, and turns every expected failure into one plain message."""

import gc
import os
import signal
import sys
from importlib import import_module

import click

from adaline.cli.terminal import note
from adaline.errors import DivergenceError, InputError

_COMMANDS = ["demo", "play", "steps", "train", "predict", "evaluate", "rates", "cancel"]
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # at Python's 700, the imports spend an eighth of their time on them
_BLAS_SPIN = "20"  # idle OpenBLAS threads spin for 2**20 cycles; by default they hold a core for 0.1 s


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"adaline.cli.{cmd_name}").command if cmd_name in _COMMANDS else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="adaline-lms")
def adaline() -> None:
    """ADALINE, the adaptive linear neuron. Start with adaline demo, or adaline play.

    Each command has its own --help, with an example.
    """


def run(arguments: list[str] | None = None) -> int:
    """Run one command and return its exit code."""
    try:
        adaline.main(arguments, prog_name="adaline", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        note(f"Error: {error.format_message()}")
        return error.exit_code
    except (InputError, DivergenceError) as error:
        note(f"Error: {error.template}")
        return 1
    except (click.Abort, KeyboardInterrupt):
        note("Interrupted.")
        return 130
    except BrokenPipeError:
        return 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        note(f"Error: {place}{error.strerror or error}")
        return 1
    except MemoryError:
        note("Error: out of memory. Use fewer features, classes or epochs.")
        return 1
    return 0


def main() -> None:
    # Being ended from outside must clean up scratch files just as Ctrl-C does.
    for ending in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):  # a terminal that lacks a letter must not end the command
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _BLAS_SPIN)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    code = run()
    gc.freeze()  # spares the search for garbage at exit
    if code:  # what is still buffered for a closed pipe or a full disk would fail again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code)
