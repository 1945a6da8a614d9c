"""Where a command's outputs go. Any one of them may take standard output, which then carries nothing else."""

from collections.abc import Iterable, Sequence

import click

from adaline._common.outputs import check_outputs, is_stdout
from adaline.errors import InputError

_TAKEN = "adaline.stdout_taken"


def claim_outputs(outputs: Sequence[str | None], inputs: Iterable[str | None]) -> None:
    """Check the running command's outputs before it does any work."""
    check_outputs(outputs, inputs)
    context = click.get_current_context()
    context.meta[_TAKEN] = any(map(is_stdout, outputs))
    if context.meta[_TAKEN] and context.params.get("as_json"):
        raise InputError("--json and another output would both go to standard output. Send the other output to a file.")


def stdout_is_taken() -> bool:
    context = click.get_current_context(silent=True)
    return context is not None and context.meta.get(_TAKEN, False)
