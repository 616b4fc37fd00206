"""Text to try the estimators on."""

import inspect
import re
from importlib import import_module
from os import PathLike
from pathlib import Path

from ._utils.files import list_files, read_lines, read_text

MODULES = {
    "numpy": "fft linalg ma polynomial random",
    "scipy": "cluster.hierarchy fft integrate interpolate linalg ndimage optimize signal sparse sparse.csgraph "
    "sparse.linalg spatial special stats",
    "sklearn": "cluster covariance datasets decomposition ensemble feature_selection linear_model manifold "
    "metrics model_selection neighbors preprocessing svm tree",
}
MIN_WORDS = 20


def load_docstrings() -> tuple[list[str], list[str]]:
    """Return the docstrings of the installed NumPy, SciPy and scikit-learn: real text that needs no download.

    Returns
    -------
    texts : list of str
        The prose of each public function and class, without its references and examples.
    modules : list of str
        The module of each text, such as "scipy.signal".
    """
    found: dict[str, str] = {}
    for name in ["numpy", *(f"{package}.{part}" for package, parts in MODULES.items() for part in parts.split())]:
        for member, value in sorted(vars(import_module(name)).items()):
            if callable(value) and not member.startswith("_"):
                prose = re.split(r"\n(?:References|Examples)\n-+", inspect.getdoc(value) or "")[0]
                if len(prose.split()) >= MIN_WORDS:
                    found.setdefault(prose, name)
    return list(found), list(found.values())


def load_texts(path: str | PathLike, encoding: str = "utf-8") -> list[str]:
    """Return the documents in a directory of text files, or in a file with one document per line.

    Parameters
    ----------
    path : path-like
        A directory is read with its subdirectories, in sorted order, without hidden files.
    encoding : str, default="utf-8"
        Invalid bytes raise `ValueError`, which names the file.

    Returns
    -------
    texts : list of str
        One for each file or line, the empty ones too.
    """
    path = Path(path)
    return [read_text(file, encoding) for file in list_files(path)] if path.is_dir() else read_lines(path, encoding)
