"""New columns from formulas such as `ratio = nucleus_mean_GFP / cytoplasm_mean_GFP`."""

import ast
import math
import operator
import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from simpleeval import SimpleEval

from topotrace.errors import TopoTraceError
from topotrace.metrics.columns import Row, is_number, is_reserved

MAX_LENGTH = 300  # characters, which keeps the nesting within the parser's reach

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,  # it overflows at once, where whole numbers would grow for hours
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_OF_ONE = {"abs": abs} | {x: getattr(math, x) for x in ("sqrt", "exp", "log", "log2", "log10")}
_OF_SEVERAL = {"min": min, "max": max}
_FUNCTIONS = _OF_ONE | _OF_SEVERAL
# A column is a word that no bracket follows, or anything in backquotes.
_COLUMN = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d]\w*+)(?!\s*\()")


class Formula:
    """A column's name and its arithmetic. The text is parsed, and never run as code."""

    def __init__(self, text: str) -> None:
        name, _, expression = (part.strip() for part in text.partition("="))
        if len(text) > MAX_LENGTH:
            raise TopoTraceError(f"A formula has at most {MAX_LENGTH} characters.")
        if not (name.isidentifier() and expression):
            raise TopoTraceError(
                f"Write a formula as a name, = and the arithmetic, such as ratio = area / "
                f"perimeter. {text!r} is not."
            )
        if is_reserved(name):
            raise TopoTraceError(f"There is a column {name} already. Choose another name.")
        self.name = name
        self._variables: dict[str, str] = {}  # by column
        self._evaluator = SimpleEval(_OPERATORS, _FUNCTIONS)
        source = _COLUMN.sub(self._variable_for, expression).replace("^", "**")
        try:
            self._tree = ast.parse(source, mode="eval").body
            if not self._is_arithmetic(self._tree):
                raise ValueError
        except (SyntaxError, ValueError):
            raise TopoTraceError(
                f"Cannot read the formula {text!r}. It may have columns, numbers, brackets, "
                f"+ - * / ^ and the functions {', '.join(_FUNCTIONS)}. Put a column with a sign "
                "in its name in backquotes, as in `mean_CD4+`."
            ) from None

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return list(self._variables)

    def value(self, row: Row) -> float | None:
        """Return its value, or None if the row lacks a number or the result is not one."""
        if not all(is_number(row.get(column)) for column in self._variables):
            return None
        self._evaluator.names = {x: float(row[column]) for column, x in self._variables.items()}
        try:
            value = float(self._evaluator.eval("", self._tree))
        except (ArithmeticError, ValueError):
            return None
        return value if math.isfinite(value) else None

    def _variable_for(self, match: re.Match[str]) -> str:
        return self._variables.setdefault(match[1] or match[2], f"x{len(self._variables)}_")

    def _is_arithmetic(self, node: ast.expr) -> bool:
        match node:
            case ast.Constant(value):
                return type(value) in (int, float)
            case ast.Name(name):
                return name in self._variables.values()
            case ast.UnaryOp(sign, operand):
                return type(sign) in _OPERATORS and self._is_arithmetic(operand)
            case ast.BinOp(left, sign, right):
                return type(sign) in _OPERATORS and all(map(self._is_arithmetic, (left, right)))
            case ast.Call(ast.Name(name), arguments, []) if arguments:
                functions = _OF_ONE if len(arguments) == 1 else _OF_SEVERAL
                return name in functions and all(map(self._is_arithmetic, arguments))
        return False


def check_formulas(texts: Iterable[str], columns: Collection[str]) -> list[str]:
    """Return the formulas' names, or raise if one does not fit these columns and those before."""
    names: list[str] = []
    for formula in map(Formula, texts):
        if formula.name in (*columns, *names):
            raise TopoTraceError(f"There is a column {formula.name} already. Choose another name.")
        for column in formula.columns:
            require_column(column, [*columns, *names], f"The formula for {formula.name}")
        names.append(formula.name)
    return names


def require_column(column: str, columns: Collection[str], user: str) -> None:
    """Raise, and suggest the closest names, if a formula or a filter reads an unknown column."""
    if column == "doubt":  # the docks work it out later than the measurements
        raise TopoTraceError(f"{user} cannot use doubt, which is not a measurement.")
    if column not in columns:
        closest = get_close_matches(column, columns, cutoff=0)
        raise TopoTraceError(
            f"{user} needs the column {column}, which this image does not give. "
            f"The closest are: {', '.join(closest)}."
        )
