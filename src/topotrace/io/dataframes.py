"""Tables as pandas DataFrames."""

import os
from collections.abc import Iterable
from contextlib import suppress

import pandas as pd

from topotrace.io.files import PathLike, reading
from topotrace.io.tables import from_text
from topotrace.metrics.measurements import Row

_TEXT_COLUMNS = ("image", "name", "class", "group", "plane", "well", "plate", "folder", "condition")
_TRUTHS = {"True": True, "False": False}


def to_dataframe(table: Iterable[Row] | PathLike) -> pd.DataFrame:
    """Give a table as a pandas DataFrame.

    Parameters
    ----------
    table : iterable of dict, str or Path
        The rows from `measure`, `run_job` or `summarise`, or a CSV file that an export or a batch
        wrote. Names stay as they were typed, even those such as `NA`, `007` or `+/+`.

    Returns
    -------
    table : pandas.DataFrame
        An empty cell is a missing value.

    Examples
    --------
    >>> import topotrace as tt
    >>> rows = tt.measure(tt.from_labels([[1, 1, 0, 2]]))
    >>> tt.to_dataframe(rows)["area"].tolist()
    [2.0, 1.0]
    """
    if not isinstance(table, str | os.PathLike):
        return pd.DataFrame(list(table))
    with reading(table) as path:
        cells = pd.read_csv(path, dtype=object, keep_default_na=False, na_values=[""])
    return pd.DataFrame({from_text(name): _typed(cells[name]) for name in cells})


def _typed(cells: pd.Series) -> pd.Series:
    """Return a column as numbers or truth values, unless that would change a name."""
    filled = cells.dropna()
    if cells.name not in _TEXT_COLUMNS and not filled.str.match(r"0\d").any():
        if len(filled) and filled.isin(list(_TRUTHS)).all():
            return cells.map(_TRUTHS)
        with suppress(ValueError):
            return cells.astype(int if len(filled) == len(cells) else float)
        with suppress(ValueError):
            return cells.astype(float)
    return cells.map(from_text, na_action="ignore")
