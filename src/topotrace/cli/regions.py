"""The options that confine a job to regions."""

from pathlib import Path
from typing import Annotated

import typer

Within = Annotated[
    Path | None,
    typer.Option(
        help="Search only in regions: a folder with a file of outlines or a mask for each image, "
        "one file for all, or the word threshold."
    ),
]
Without = Annotated[Path | None, typer.Option(help="Leave out regions, given as for --within.")]
