"""The LDA kernels, in the build for the best instruction set that this machine has."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from . import baseline

AVAILABLE = ["baseline"]
if baseline.supports_avx2() and find_spec(".avx2", __name__):
    AVAILABLE.append("avx2")

INSTRUCTION_SET = os.environ.get("SKLEARN_DPSEARCH_ISA") or AVAILABLE[-1]
if INSTRUCTION_SET not in AVAILABLE:
    raise ImportError(f"SKLEARN_DPSEARCH_ISA is {INSTRUCTION_SET!r}, but this machine runs only {AVAILABLE}.")

if TYPE_CHECKING:
    backend = baseline
else:
    backend = import_module(f".{INSTRUCTION_SET}", __name__)
