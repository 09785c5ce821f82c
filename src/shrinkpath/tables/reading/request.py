"""What the caller wants from a file, and the limits on its size."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from shrinkpath.errors import InputError
from shrinkpath.tables.frames import require_columns, require_distinct

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
R_FILES = (".rdata", ".rda", ".rds")
MAX_COLUMNS = 200_000
MAX_CELLS = 250_000_000  # of a table that is loaded whole
MAX_TEXT_BYTES = 2_000_000_000  # of a text file that is loaded whole, after decompression
MAX_WORKBOOK_CELLS = 20_000_000
MAX_UNSTREAMED_BYTES = 500_000_000  # of a workbook or an R file
_USUAL_GZIP_RATIO, _BEST_GZIP_RATIO = 4, 1032


class Caution(str):
    """A note about more than harmless clean-up."""


@dataclass(frozen=True)
class Request:
    path: Path
    target: tuple[str, ...]
    columns: tuple[str, ...] | None
    text: tuple[str, ...]
    sheet: str | int | None
    decimal: str | None
    day_first: bool | None
    batch_bytes: int | None = None  # None when the table is to be loaded whole

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.batch_bytes is not None and self.batch_bytes < 1:
            raise InputError(f"batch_bytes must be positive, not {self.batch_bytes}.")
        if not self.path.is_file():
            raise InputError(f"{self.path} {'is not a file' if self.path.exists() else 'does not exist'}.")

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def require_loadable(self, size: int, limit: int, unit: str) -> None:
        """Apply a limit that holds only for a table that is loaded whole."""
        if self.batch_bytes is None:
            require_within(size, limit, unit, self.path, "Read it in batches.")

    @cached_property
    def header_keys(self) -> set[str]:
        """The names that mark a row as the header."""
        return {name_key(name) for name in (*self.target, *(self.columns or ()))}

    def choose(self, names: Sequence[str]) -> dict[str, int]:
        """The place of each column to read, under the caller's spelling where the file has another."""
        require_within(len(names), MAX_COLUMNS, "columns", self.path)
        asked = dict.fromkeys((*self.target, *(self.columns or ()), *self.text))
        present = set(names)
        spellings = {name_key(name): name for name in asked if name not in present}
        if spellings:
            names = [name if name in asked else spellings.get(name_key(name), name) for name in names]
        named = [name for name in names if name]
        require_columns(self.target, named, "target")
        require_columns(self.columns or (), named, f"The list of columns to read from {self.path.name}")
        require_columns(self.text, named, "The list of text columns")
        chosen = [
            place for place, name in enumerate(names) if name and (self.columns is None or name in asked)
        ]
        require_distinct([names[place] for place in chosen])
        return {names[place]: place for place in chosen}


def least_text_bytes(path: Path) -> int:
    """A lower bound on a text file's size after decompression, which gzip's last bytes hold modulo 2³²."""
    size = path.stat().st_size
    if not is_gzipped(path) or size < 4:
        return size
    with path.open("rb") as stream:
        stream.seek(-4, os.SEEK_END)
        stated = int.from_bytes(stream.read(), "little")
    is_cut_short = stated > _BEST_GZIP_RATIO * size
    return size if is_cut_short else max(size, stated)


def text_bytes(path: Path) -> int:
    """Roughly the size of a text file after decompression."""
    return max(least_text_bytes(path), path.stat().st_size * (_USUAL_GZIP_RATIO if is_gzipped(path) else 1))


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def clean_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\xa0", " ").strip().strip("\ufeff\0")


def name_key(name: str) -> str:
    return "".join(clean_name(name).casefold().replace("_", " ").split())


def require_within(size: int, limit: int, unit: str, path: Path, remedy: str = "") -> None:
    if size > limit:
        raise InputError(f"{path.name} is too large: the limit is {limit:,} {unit}. {remedy}".strip())


def import_format(module: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"Reading {path.name} needs {module}: pip install 'shrinkpath[formats]'.") from None


def unreadable(path: Path, kind: str, error: BaseException) -> InputError:
    cause = str(error).partition("\n")[0][:200] or type(error).__name__
    return InputError(
        f"{path.name} cannot be read as {kind} ({cause}). Check its format, or export it again."
    )
