"""adaline play"""

from __future__ import annotations

import gc
import sys
import time
import webbrowser
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from adaline.cli.options import reader_options
from adaline.cli.terminal import note, say

if TYPE_CHECKING:
    from adaline.tables.readers.options import ReadOptions


@click.command("play")
@click.argument("data", required=False)
@click.option(
    "--port", metavar="N", type=int, default=0, help="The port on which to serve the page. Default: a free one."
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@reader_options
def command(data: str | None, port: int, no_browser: bool, reading: ReadOptions) -> None:
    """Open a page on which to watch and steer a neuron as it learns.

    It has built-in sets of points. With DATA, it also shows any two columns of that table. The page works
    offline, and only this computer can reach it.

    \b
    Examples:
      adaline play
      adaline play iris.csv --port 8000 --no-browser
    """
    from adaline.playground.server import Playground
    from adaline.playground.table import TableSample

    table = None if data is None else TableSample.read(data, reading)
    with Playground(table, port, embeddable=False) as playground, suppress(KeyboardInterrupt):
        gc.freeze()  # or a full collection, which walks all of Numba's objects, would make the page stutter
        say(f"The playground is at {playground.url}")
        sys.stdout.flush()
        note("Press Ctrl-C to stop it.")
        if not no_browser and not webbrowser.open(playground.url):
            note("No browser was found. Open the address in one yourself.")
        while True:
            time.sleep(3600)
