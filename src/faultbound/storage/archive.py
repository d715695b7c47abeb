"""Model and state files: one zip archive of a JSON description and NumPy arrays. Nothing in it is code."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike, whole_file

MOST_BYTES = 4 * 2**30
MOST_DESCRIPTION_BYTES = 64 * 2**20
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError, RuntimeError, OverflowError,
    MemoryError, SyntaxError, TokenError, OSError,
)  # fmt: skip


def write_archive(
    path: PathLike, kind: str, description: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """The same content gives the same bytes, as entries carry no date."""
    with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(f"{kind}.json"), json.dumps(description, indent=1))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def read_archive(path: PathLike, kind: str, newest: int) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The description and the arrays of a file whose `format` is at most `newest`."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115 (its errors are worded apart from those of the content)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
            if unpacked > MOST_BYTES or archive.getinfo(f"{kind}.json").file_size > MOST_DESCRIPTION_BYTES:
                raise InputError(f"{path} unpacks to more than a {kind} file may: {MOST_BYTES >> 30} GiB.")
            description = json.loads(archive.read(f"{kind}.json"))
            if description["format"] > newest:
                raise InputError(
                    f"{path} has {kind} format {description['format']}, and this version reads up to {newest}. "
                    "Upgrade faultbound."
                )
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return description, {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in names
            }
    except InputError:
        raise
    except _DAMAGE:
        raise damaged(path, kind) from None


def damaged(path: PathLike, kind: str, part: str = "") -> InputError:
    where = f" ({part})" if part else ""
    return InputError(f"{path} is cut short, damaged or not a faultbound {kind} file{where}. Copy or make it again.")
