"""What a caller can say about a file, what is said back, and how much a file may hold."""

import codecs
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.errors import TooLarge
from app.settings import Settings
from app.tables.spelling import Decimal

Format = Literal["csv", "tsv", "json", "jsonl", "parquet", "arrow", "xlsx", "libsvm", "npy"]
_DEFAULTS = Settings.model_construct()


class ReadOptions(BaseModel):
    """How to read a file. What is left out is found from its content."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Format | None = Field(default=None, description="The file's format.")
    header: bool | None = Field(default=None, description="Whether the first row names the columns (CSV, TSV, xlsx).")
    separator: str | None = Field(
        default=None, pattern=r"^(tab|[\t !#-~])$", description="The character between fields, or `tab` (CSV)."
    )
    decimal: Decimal | None = Field(default=None, description="The decimal mark, which settles values like `1,234`.")
    day_first: bool | None = Field(default=None, description="Whether `01/02/2024` is the first of February.")
    encoding: str | None = Field(default=None, description="The text encoding, such as `utf-8` or `cp1252`.")
    sheet: str | None = Field(default=None, description="The sheet to read (xlsx). By default, the largest.")
    keep_case: bool = Field(default=False, description="Keep categories apart that differ only in case or spacing.")

    def are_defaults(self) -> bool:
        return self.model_fields_set.isdisjoint(_OPTIONS) or not any(
            getattr(self, name) is not None for name in _OPTIONS
        )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            if name is not None:
                "".encode(name)
                return codecs.lookup(name).name
        except (LookupError, UnicodeError) as error:
            raise ValueError("not the name of a text encoding; try utf-8, utf-16 or cp1252") from error
        return None


_OPTIONS = frozenset(ReadOptions.model_fields) - {"keep_case"}


class Reading(BaseModel):
    """How a file was read. What does not apply to its format is null."""

    format: Format = Field(description="The file's format.")
    compression: Literal["gzip", "bzip2"] | None = Field(default=None, description="How it was compressed.")
    encoding: str | None = Field(default=None, description="Its text encoding.")
    separator: str | None = Field(default=None, description="The character between fields.")
    header: bool | None = Field(default=None, description="Whether a row named the columns.")
    skipped_rows: int = Field(default=0, description="Titles, units and totals that were left out.")
    decimal: Decimal | None = Field(default=None, description="The decimal mark.")
    day_first: bool | None = Field(default=None, description="Whether dates put the day before the month.")
    sheet: str | None = Field(default=None, description="The sheet that was read.")


@dataclass(frozen=True)
class Limits:
    max_bytes: int = _DEFAULTS.max_decompressed_mb << 20
    max_columns: int = _DEFAULTS.max_columns
    max_cell_length: int = _DEFAULTS.max_cell_length
    max_feature_index: int = _DEFAULTS.max_feature_index
    max_json_depth: int = _DEFAULTS.max_json_depth

    @classmethod
    def of(cls, settings: Settings) -> "Limits":
        return cls(
            settings.max_decompressed_mb << 20,
            settings.max_columns,
            settings.max_cell_length,
            settings.max_feature_index,
            settings.max_json_depth,
        )

    def check_bytes(self, size: int) -> None:
        if size > self.max_bytes:
            raise TooLarge(
                "too_large",
                f"Unpacked, the data is over the limit of {self.max_bytes >> 20:,} MB. "
                "Send less, or raise SVMD_MAX_DECOMPRESSED_MB.",
            )

    def check_columns(self, count: int) -> None:
        if count > self.max_columns:
            raise TooLarge(
                "too_many_columns",
                f"The data has more than {self.max_columns:,} columns. "
                "Send wide data as LIBSVM or as a list column, or raise SVMD_MAX_COLUMNS.",
            )

    def check_cell(self, length: int, where: str) -> None:
        if length > self.max_cell_length:
            raise TooLarge(
                "cell_too_long",
                f"{where} holds a value longer than {self.max_cell_length:,} bytes. "
                "Shorten it, or raise SVMD_MAX_CELL_LENGTH.",
            )


NO_OPTIONS = ReadOptions()
DEFAULT_LIMITS = Limits()
