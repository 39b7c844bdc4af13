"""The NCCL watchdog sees the fault first, and aborts the process with no Python trace."""
import time

import torch
import torch.distributed as dist
import triton
import triton.language as tl


@triton.jit
def gradient_far(out, stride, N: tl.constexpr):
    i = tl.arange(0, N).to(tl.int64)
    tl.store(out + i * stride, 1.0)


def test_fault_behind_the_watchdog():
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    gradient = torch.zeros(128, device="cuda")
    gradient_far[(1,)](gradient, 2, N=2)
    dist.all_reduce(gradient)
    gradient_far.warmup(gradient, 1 << 34, N=128, grid=(1,))._init_handles()
    torch.cuda._sleep(500_000_000)
    gradient_far[(1,)](gradient, 1 << 34, N=128)
    dist.all_reduce(gradient, async_op=True)
    time.sleep(5)


def test_innocent():
    assert torch.ones(4, device="cuda").sum().item() == 4
