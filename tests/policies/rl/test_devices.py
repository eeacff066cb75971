"""Choosing a device, on the stand-in GPU."""

import warnings

import pytest
import torch

from waimai import WaimaiError, WaimaiWarning
from waimai.policies.rl.devices import CPU, find_device, torch_seed


def test_auto_takes_a_gpu_that_computes(gpu):
    assert find_device("auto").type == "cuda"


def test_auto_takes_the_cpu_without_a_word_where_there_is_no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with warnings.catch_warnings(action="error"):
        assert find_device("auto") == CPU


def test_a_gpu_that_allocates_but_cannot_compute_is_not_trusted(gpu):
    gpu.is_broken = True
    assert torch.empty(4, device="cuda").is_cuda
    with pytest.warns(WaimaiWarning, match=r"no kernel image .* on the device\), so the CPU is used"):
        assert find_device("auto") == CPU
    with pytest.raises(WaimaiError, match=r"no device 'cuda' here that works \(CUDA error: no kernel image"):
        find_device("cuda")


@pytest.mark.parametrize("name", ["cuda:1", "abacus", ""])
def test_a_device_that_is_not_there_is_refused(gpu, name):
    with pytest.raises(WaimaiError, match=f"no device '{name}'"):
        find_device(name)


def test_a_seed_decides_the_gpus_random_numbers_and_leaves_the_callers(gpu):
    def draw(seed):
        with torch_seed(seed):
            return torch.rand(3, device="cuda").tolist()

    first = draw(1)
    torch.rand(1, device="cuda")
    callers_state = torch.cuda.get_rng_state()
    assert first == draw(1) != draw(2)
    assert torch.cuda.get_rng_state().equal(callers_state)
