"""The stand-in GPU refuses what CUDA refuses, allows what it allows, and counts what crosses over."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

REFUSED = {
    "a sum": lambda on_gpu, on_cpu: on_gpu + on_cpu,
    "a join": lambda on_gpu, on_cpu: torch.stack([on_gpu.sum(), on_cpu.sum()]),
    "a network left behind": lambda on_gpu, on_cpu: nn.Linear(3, 1)(on_gpu),
    "an input left behind": lambda on_gpu, on_cpu: nn.Linear(3, 1).cuda()(on_cpu),
    "a factory without a device": lambda on_gpu, on_cpu: on_gpu * torch.arange(3),
    "a copied network": lambda on_gpu, on_cpu: copy.deepcopy(nn.Linear(3, 1).to("cuda"))(on_cpu),
    "a total on the CPU": lambda on_gpu, on_cpu: torch.zeros(()).add_(on_gpu.sum()),
    "an index on the GPU": lambda on_gpu, on_cpu: on_cpu[on_gpu.long()],
    "rows set from the CPU": lambda on_gpu, on_cpu: on_gpu.__setitem__(on_gpu.long(), on_cpu),
    "a gather by CPU indices": lambda on_gpu, on_cpu: on_gpu.gather(0, on_cpu.long()),
    "numpy": lambda on_gpu, on_cpu: on_gpu[1:].detach().numpy(),
    "numpy, unasked": lambda on_gpu, on_cpu: np.mean([on_gpu, on_gpu]),
    "a CPU generator": lambda on_gpu, on_cpu: on_gpu.normal_(generator=torch.Generator()),
    "a GPU generator": lambda on_gpu, on_cpu: torch.rand(3, generator=torch.Generator("cuda")),
    "a product of integers": lambda on_gpu, on_cpu: on_gpu.long() @ on_gpu.long(),
    "an LSTM in eval mode": lambda on_gpu, on_cpu: nn.LSTM(3, 2).cuda().eval()(on_gpu[None])[0].sum().backward(),
}

# Each with the copies to the GPU, the copies to the host and the syncs that it makes.
ALLOWED = {
    "a CPU scalar": (lambda on_gpu, on_cpu: on_gpu * on_cpu.sum(), (0, 0, 0)),
    "a move to where it is": (lambda on_gpu, on_cpu: on_gpu.to("cuda", torch.float64), (0, 0, 0)),
    "a factory": (lambda on_gpu, on_cpu: torch.rand(3, device=0, generator=torch.Generator("cuda")), (0, 0, 0)),
    "CPU indices": (lambda on_gpu, on_cpu: on_gpu[on_cpu.long()], (1, 0, 0)),
    "a copy": (lambda on_gpu, on_cpu: on_gpu.copy_(on_cpu), (1, 0, 0)),
    "a way there and back": (lambda on_gpu, on_cpu: on_gpu.new_tensor(on_gpu.cpu().numpy()), (1, 1, 0)),
    "a mask": (lambda on_gpu, on_cpu: on_gpu[on_gpu > 0], (0, 0, 1)),
    "a loop over values": (lambda on_gpu, on_cpu: on_gpu * sum(float(value) for value in on_gpu), (0, 0, 3)),
}


@pytest.mark.parametrize("case", REFUSED)
def test_it_refuses(gpu, case):
    with pytest.raises((RuntimeError, TypeError), match=r"(?i)device|cuda|cudnn"):
        REFUSED[case](torch.ones(3, device="cuda"), torch.ones(3))


@pytest.mark.parametrize("case", ALLOWED)
def test_it_allows_and_counts(gpu, case):
    compute, transfers = ALLOWED[case]
    on_cpu = torch.ones(3)
    assert compute(torch.ones(3, device="cuda"), on_cpu).is_cuda
    assert not on_cpu.is_cuda
    assert (gpu.count("to gpu"), gpu.count("to host"), gpu.count("sync")) == transfers


@pytest.mark.parametrize("fused", [False, True])
def test_a_gradient_step_stays_on_it_and_gives_the_cpus_numbers(gpu, fused):
    def stepped(network, inputs):
        optimizer = torch.optim.Adam(network.parameters(), fused=fused or None)
        network(inputs).square().sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.1)
        optimizer.step()
        assert optimizer.state[network.weight]["exp_avg"].device == network.weight.grad.device == inputs.device
        return network.weight

    network = nn.Linear(3, 2)
    moved = copy.deepcopy(network).cuda()
    gpu.transfers.clear()
    on_gpu = stepped(moved, torch.ones(3, device="cuda"))
    assert not gpu.transfers
    torch.testing.assert_close(on_gpu.cpu(), stepped(network, torch.ones(3)))
