"""The `topotrace` command. Heavy imports wait until a command runs, so that help is instant."""

import typer

from topotrace.cli.cut import cut
from topotrace.cli.gui import gui
from topotrace.cli.segment import segment
from topotrace.cli.train import evaluate, train

app = typer.Typer(
    help="Outline objects in images, with the right number of pieces and holes.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (segment, cut, train, evaluate, gui):
    app.command()(command)
