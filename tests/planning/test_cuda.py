import gc
import importlib.util

import pytest

import anchormdp as am
from anchormdp import gallery


@pytest.mark.skipif(importlib.util.find_spec("cupy") is not None, reason="CuPy is installed")
def test_without_cupy_the_install_command_is_given():
    with pytest.raises(ImportError, match=r'pip install ".\[cuda\]"'):
        am.solve(gallery.forest(), device="cuda")


@pytest.mark.gpu
def test_a_model_that_does_not_fit_is_refused():
    import cupy

    pool = cupy.get_default_memory_pool()
    pool.set_limit(pool.used_bytes() + 1_000_000)
    try:
        with pytest.raises(am.ModelError, match=r"GB more on the GPU.*device='cpu'"):
            am.solve(gallery.garnet(50_000), device="cuda")
    finally:
        pool.set_limit(0)


@pytest.mark.gpu
def test_a_missing_gpu_is_named():
    import os
    import subprocess
    import sys

    script = "import anchormdp as am; am.solve(am.gallery.forest(), device='cuda')"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run([sys.executable, "-c", script], env=hidden, capture_output=True, text=True)
    assert "ModelError: device='cuda' needs an NVIDIA GPU" in run.stderr


@pytest.mark.gpu
def test_a_model_stays_on_the_card_for_as_long_as_it_lives():
    import cupy

    gc.collect()
    used = cupy.get_default_memory_pool().used_bytes
    before, mdp = used(), gallery.garnet(50_000)
    am.solve(mdp, device="cuda")
    gc.collect()
    assert used() - before >= 12 * mdp.n_transitions
    del mdp
    gc.collect()
    assert used() == before
