"""What one reading of one file is told, and what it finds out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from app.errors import Invalid, Notice
from app.tables.options import Limits, Reading, ReadOptions
from app.tables.schema import Field, Schema, numbered
from app.tables.spelling import listing, tidy


@dataclass
class Context:
    options: ReadOptions
    limits: Limits
    reading: Reading
    schema: Schema | None = None  # the model's, when the rows are for one
    warnings: list[Notice] = field(default_factory=list)

    def warn(self, code: str, detail: str) -> None:
        self.warnings.append(Notice(code, detail))

    def column_names(self, header: Sequence[str]) -> list[str]:
        """A name of its own for each column."""
        self.limits.check_columns(len(header))
        self.limits.check_cell(max(map(len, header), default=0), "The header")
        given = [tidy(name) or number for name, number in zip(header, numbered(len(header)), strict=True)]
        names, taken, repeats = [], set(given), dict[str, int]()
        for name in given:
            count, own = repeats.get(name, 0) + 1, name
            while count > 1 and (own := f"{name}_{count}") in taken:
                count += 1
            repeats[name] = count
            taken.add(own)
            names.append(own)
        if renamed := [own for own, name in zip(names, given, strict=True) if own != name]:
            self.warn("repeated_name", f"Columns share a name. The later ones are called {listing(renamed)}.")
        return names

    def wanted(self, names: Sequence[str]) -> dict[str, Field] | None:
        """The model's field for each column that it needs; None for a dataset, whose types are to be found."""
        if self.schema is None:
            return None
        spread_out = len(names) > len(self.schema.fields) or len(names) == self.schema.flat_width
        if self.schema.vectors and spread_out and list(names) == numbered(len(names)):
            return {name: Field(name, "number") for name in names}
        found = self.schema.match(names)
        return {found[field.name]: field for field in self.schema.fields if field.used}


def no_rows() -> Invalid:
    return Invalid(
        "no_rows", "The data has no rows. Send at least one; if its only line is a row, pass `header=false`."
    )
