"""Runs on_gpu.py on the stand-in for CUDA, which `cargo test --workspace` builds."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
STANDIN = HERE.parents[2] / "target/debug/deps/libtilework_cuda_standin.so"

RUN = """
import sys, pytest
sys.path.append(sys.argv[1])
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", sys.argv[2]]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in for CUDA is for Linux")
@pytest.mark.skipif(not STANDIN.exists(), reason="the stand-in for CUDA has not been built")
def test_arrays_on_gpus_with_the_wheels_that_only_this_python_has(tmp_path):
    wheels = tmp_path / "site/nvidia/cu13/lib"
    wheels.mkdir(parents=True)
    for name in ("libcublas.so.13", "libcusolver.so.12", "libnvrtc.so.13"):
        (wheels / name).symlink_to(STANDIN)
    (tmp_path / "libcuda.so").symlink_to(STANDIN)
    settings = {"TILEWORK_GPUS": "0", "TILEWORK_THREADS": "0", "TILEWORK_NB": "16"}
    places = dict.fromkeys(("LD_LIBRARY_PATH", "XDG_CACHE_HOME"), str(tmp_path))
    command = [sys.executable, "-c", RUN, tmp_path / "site", HERE / "on_gpu.py"]
    run = subprocess.run(
        command, env=os.environ | settings | places, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
