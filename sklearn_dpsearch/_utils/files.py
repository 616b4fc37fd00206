"""Reading the bytes and the text of users' files."""

import gzip
import zlib
from pathlib import Path


def read_bytes(path: Path) -> bytes:
    data = path.read_bytes()
    try:
        return gzip.decompress(data) if path.suffix.lower() == ".gz" else data
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a valid gzip file: {error}.") from error


def read_text(path: Path, encoding: str) -> str:
    """Return the decoded file, without a BOM and with every line ending as LF."""
    try:
        text = read_bytes(path).decode(encoding)
        if "\0" in text:
            raise UnicodeError("it contains NUL characters")
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text ({error}). If it is text, name its encoding, such as cp1252 or utf-16, "
            "with --encoding (in Python, encoding=)."
        ) from error
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path, encoding: str) -> list[str]:
    text = read_text(path, encoding)
    return text.removesuffix("\n").split("\n") if text else []


def list_files(directory: Path) -> list[Path]:
    """Return the files below `directory` in sorted order, without hidden ones."""
    return [
        file
        for file in sorted(directory.rglob("*"))
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(directory).parts)
    ]
