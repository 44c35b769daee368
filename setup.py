"""Builds the one source in csrc/ once for each instruction set, and once in double precision."""

import os
import sysconfig
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")
COMMON = ["/O2"] if MSVC else ["-O3", "-g0", "-fno-wrapv", "-ffp-contract=fast"]
BUILDS = {"baseline": [], "double": ["-DAVBIO_DOUBLE"]}
if not MSVC and "x86_64" in os.environ.get("ARCHFLAGS", PLATFORM):
    BUILDS["avx2"] = ["-mavx2", "-mfma"]
    BUILDS["avx512"] = ["-mavx512f", "-mfma"]

extensions = [
    Extension(
        f"avbio._native._{name}",
        [f"csrc/_{name}.pyx"],
        include_dirs=["csrc"],
        depends=["csrc/simd.h", *glob("csrc/*.pxi")],
        extra_compile_args=COMMON + flags,
    )
    for name, flags in BUILDS.items()
]
directives = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
}
setup(
    ext_modules=cythonize(extensions, build_dir="build/cython", compiler_directives=directives),
    options={"build_ext": {"parallel": True}},
)
