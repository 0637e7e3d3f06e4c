"""Element types by name, and NumPy's rules for the type of a result."""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

DTYPES: list[str] = []  # the extension fills this in, in the order of tw_dtype
NUMBERS = (True, 1, 1.0, 1j)  # in the order of the NUMBER_ kinds of ext.h
RANK_0 = 32


class Rule(enum.IntEnum):
    """As type_rule in ext.h."""

    SUM = 0  # of one array
    FLOAT = 1  # of one array, as exp has it
    PROMOTE = 2
    DIVIDE = 3


class Operand(NamedTuple):
    name: str
    number: complex | None  # one of its kind, if it is a Python number
    rank: int

    @staticmethod
    def from_code(code: int) -> "Operand":
        if len(DTYPES) <= code < RANK_0:
            number = NUMBERS[code - len(DTYPES)]
            return Operand(type(number).__name__, number, 0)
        return Operand(DTYPES[code % RANK_0], None, int(code < RANK_0))

    @property
    def is_inexact_array(self) -> bool:
        return self.number is None and self.rank > 0 and ("float" in self.name or "complex" in self.name)

    def sample(self, make_array: Callable[[str, tuple[int, ...]], Any]) -> Any:
        return make_array(self.name, (1,) * self.rank) if self.number is None else self.number


def type_index(name: str, dtype: Any) -> int:
    """The place in DTYPES of any library's type object, or of a type's name."""
    builtin = {int: "int64", float: "float64", complex: "complex128"}
    text = builtin.get(dtype, dtype.__name__) if isinstance(dtype, type) else str(dtype).rpartition(".")[2]
    if text not in DTYPES:
        raise TypeError(f"{name} has type {text}; the types are {', '.join(DTYPES)}")
    return DTYPES.index(text)


def numpy_rule(rule: Rule, operands: list[Operand]) -> Any:
    """CuPy and the array API follow these too, and their implementations bring NumPy with them."""
    import numpy as np

    function: Any = (np.cumsum, np.exp, np.multiply, np.divide)[rule]
    return function(*(o.sample(lambda name, shape: np.ones(shape, name)) for o in operands)).dtype
