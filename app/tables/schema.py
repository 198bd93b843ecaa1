"""What a table's columns are called, what they hold, and so how their values are read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from app.errors import Invalid
from app.tables.spelling import Decimal, level_keys, listing, name_key

ColumnType = Literal["number", "category", "boolean", "datetime", "text", "vector"]
WORD_TYPES = ("category", "text")


@dataclass(frozen=True)
class Field:
    """One column. A model keeps its inputs' fields, so that new rows are read as its training rows were."""

    name: str
    type: ColumnType
    used: bool = True  # an unused input may be left out of a row, and is never read
    whole: bool = False  # numbers that were written as integers
    decimal: Decimal = "."
    day_first: bool | None = None
    levels: tuple[str, ...] = ()  # the categories that a model knows
    width: int = 1
    first_index: int = 1  # the LIBSVM index of a vector's position 0
    open_ended: bool = False  # a LIBSVM model file tells only the least that its rows' width can be

    @cached_property
    def codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _loose_codes(self) -> dict[object, int | None]:
        codes: dict[object, int | None] = {}
        for code, level in enumerate(self.levels):
            for key in level_keys(level):
                codes[key] = None if key in codes else code
        return codes

    def code_of(self, text: str) -> int | None:
        """The known category that `text` spells, be it in another case or as another form of the same number."""
        if text in self.codes:
            return self.codes[text]
        found = (self._loose_codes.get(key) for key in level_keys(text))
        return next((code for code in found if code is not None), None)


class Schema:
    """Fields in file order. `file_columns` names all of a training file's columns, for bodies with no header."""

    def __init__(self, fields: Iterable[Field], file_columns: Sequence[str] = ()) -> None:
        self.fields = tuple(fields)
        self.file_columns = tuple(file_columns)
        self.by_name = {field.name: field for field in self.fields}
        self.names = list(self.by_name)
        self.scalars = [field for field in self.fields if field.type != "vector"]
        self.vectors = [field for field in self.fields if field.type == "vector"]
        self.positions = {field.name: position for position, field in enumerate(self.scalars)}
        self.levels: dict[str, Sequence[str]] = {f.name: f.levels for f in self.fields if f.type in WORD_TYPES}
        self.flat_width = sum(field.width for field in self.fields)
        self.numeric = all(field.type in ("number", "vector") for field in self.fields if field.used)

    def field(self, name: str) -> Field:
        """The column of that name; case, spaces and punctuation may differ where only one column fits."""
        if name in self.by_name:
            return self.by_name[name]
        alike = [field for field in self.fields if name_key(field.name) == name_key(name)]
        if len(alike) != 1:
            raise Invalid("unknown_column", f"There is no column {name!r}. The columns are {listing(self.names)}.")
        return alike[0]

    def find_in(self, names: Iterable[str]) -> dict[str, str]:
        """For each field that is among `names`, the name it goes by there."""
        offered = list(names)
        found = {name: name for name in offered if name in self.by_name}
        if len(found) < len(self.fields):
            spare = {name_key(name): name for name in reversed(offered) if name not in self.by_name}
            for own in self.names:
                if own not in found and (name := spare.pop(name_key(own), None)) is not None:
                    found[own] = name
        return found

    def match(self, names: Sequence[str], where: str = "The data") -> dict[str, str]:
        """As `find_in`, but every used field must be there. Columns with no header are matched by position."""
        if list(names) == numbered(len(names)):
            for order in (self.names, self.file_columns):
                if len(order) == len(names):
                    return {own: name for own, name in zip(order, names, strict=True) if own in self.by_name}
            if len(names) not in (1, *map(len, (self.names, self.file_columns))):
                raise wrong_width(where, len(names), self)
        found = self.find_in(names)
        if absent := [field.name for field in self.fields if field.used and field.name not in found]:
            raise Invalid(
                "missing_column",
                f"{where} lacks {listing(absent)}, which the model needs. Add it, as null where the value is unknown.",
            )
        return found


def numbered(count: int) -> list[str]:
    return [f"column_{number}" for number in range(1, count + 1)]


def wrong_width(where: str, width: int, schema: Schema) -> Invalid:
    return Invalid(
        "wrong_width",
        f"{where} has {width} values, but the model takes {schema.flat_width}, in the order {listing(schema.names)}.",
    )
