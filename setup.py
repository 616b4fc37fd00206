"""Build the Cython extensions; everything else is declared in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PACKAGE = Path("sklearn_dpsearch")
CHECKED = os.environ.get("SKLEARN_DPSEARCH_CHECKED_BUILD") == "1"
X86 = sysconfig.get_platform().endswith("x86_64")

# Contracting a * b + c would make results differ between instruction sets.
FLAGS = ["-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"]
# GCC would otherwise leave calls in the inner loops to functions that are declared inline.
FLAGS += ["--param=max-inline-insns-single=2000", "--param=inline-unit-growth=300"]
FLAGS += ["-g"] if CHECKED else ["-g0"]
# Without the second, a prefetch for writing becomes a plain one. Every processor with AVX2 accepts it.
AVX2_FLAGS = ["-mavx2", "-mprfchw"]


def make_extension(source: Path) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        include_dirs=[str(PACKAGE / "_native")],
        depends=[str(header) for header in PACKAGE.rglob("*.h")],
        extra_compile_args=FLAGS + (AVX2_FLAGS if source.stem == "avx2" else []),
    )


setup(
    ext_modules=cythonize(
        [make_extension(source) for source in sorted(PACKAGE.rglob("*.pyx")) if X86 or source.stem != "avx2"],
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    ),
    options={"build_ext": {"parallel": os.process_cpu_count(), "force": CHECKED}},
)
