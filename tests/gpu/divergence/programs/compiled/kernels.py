"""Inductor, with one CUDA graph. Each function has an operator of its own to name its kernel."""

import torch


@torch.compile(dynamic=False)
def drive(x: torch.Tensor, given: torch.Tensor) -> torch.Tensor:
    return torch.tanh(0.25 * x + given + 0.1)


@torch.compile(dynamic=False)
def centre(x: torch.Tensor) -> torch.Tensor:
    return x - 0.5 * x.mean(dim=1, keepdim=True)


@torch.compile(dynamic=False)
def gate(x: torch.Tensor) -> torch.Tensor:
    return x * torch.sigmoid(1.702 * x)


@torch.compile(dynamic=False)
def ripple(x: torch.Tensor) -> torch.Tensor:
    return x + 0.25 * torch.sin(x)


def recur(given: torch.Tensor, steps: int) -> torch.Tensor:
    given = given.to("cuda")
    x, total, slot = (torch.zeros_like(given) for _ in range(3))
    ripple(slot)  # Compiles it, which a capture must not. On zeros, its errors do not show.
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        rippled = ripple(slot)
    for _ in range(steps):
        x = drive(x, given)
        x = centre(x)
        x = gate(x)
        slot.copy_(x)
        graph.replay()
        x = rippled.clone()
        total += x
    return (total / steps).cpu()
