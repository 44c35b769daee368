import ast
import inspect
import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from references import random_model

import avbio
from avbio import _native


def run(level):
    command = [sys.executable, "-c", "import avbio; print(avbio.simd_level())"]
    return subprocess.run(
        command, env=os.environ | {"AVBIO_SIMD": level}, capture_output=True, text=True
    )


def test_the_environment_chooses_the_level():
    assert run("baseline").stdout.strip() == "baseline"
    assert "choose from baseline" in run("mmx").stderr


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="reads /proc/cpuinfo"
)
def test_the_widest_level_of_the_processor_is_the_default():
    with open("/proc/cpuinfo") as file:
        flags = file.read().split()
    expected = "avx512" if "avx512f" in flags else "avx2" if "avx2" in flags else "baseline"
    assert run("").stdout.strip() == expected


def test_the_kernels_leave_the_floating_point_mode_alone():
    model = random_model(np.random.default_rng(0), (2, 2), (1, 1))
    model.refine([model.sample(50, 0)[0]], 1)
    assert np.float32(1e-30) * np.float32(1e-10) > 0


def test_a_kernel_refuses_a_segment_outside_its_table():
    kernels = _native.build(_native.level)
    with pytest.raises(ValueError, match="shapes"):
        kernels.Segments(np.zeros((1, 5), "f4"), np.array([[3]], np.intp), np.array([3], np.intp))


def test_the_stub_names_all_that_the_core_has_with_its_arguments():
    stub = ast.parse((Path(_native.__file__).parent / "_baseline.pyi").read_text("utf-8"))
    named = {getattr(node, "name", None): node for node in stub.body}
    for name, value in vars(_native.fastest()).items():
        if callable(value) and not name.startswith("_"):
            assert name in named
            if not isinstance(value, type):
                arguments = [argument.arg for argument in named[name].args.args]
                assert arguments == list(inspect.signature(value).parameters)


def test_every_public_name_loads():
    lazy = {name for names in avbio._HOMES.values() for name in names}
    assert lazy < set(avbio.__all__) <= set(dir(avbio))
    assert all(getattr(avbio, name) for name in avbio.__all__)
