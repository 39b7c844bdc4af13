"""Triton with strides, a reduction and float atomics. It is run with expandable segments."""

import torch
import triton
import triton.language as tl


@triton.jit
def rms_norm(x_at, weight_at, out_at, width, BLOCK: tl.constexpr):
    row, column = tl.program_id(0) * width, tl.arange(0, BLOCK)
    x = tl.load(x_at + row + column, mask=column < width, other=0.0)
    weight = tl.load(weight_at + column, mask=column < width, other=0.0)
    scale = tl.rsqrt(tl.sum(x * x, axis=0) / width + 0.01)
    tl.store(out_at + row + column, x * scale * weight, mask=column < width)


@triton.jit
def rotate_pairs(x_at, out_at, width, cosine, sine, BLOCK: tl.constexpr):
    row, pair = tl.program_id(0) * width, tl.arange(0, BLOCK)
    inside = 2 * pair < width
    even = tl.load(x_at + row + 2 * pair, mask=inside)
    odd = tl.load(x_at + row + 2 * pair + 1, mask=inside)
    tl.store(out_at + row + 2 * pair, even * cosine - odd * sine, mask=inside)
    tl.store(out_at + row + 2 * pair + 1, even * sine + odd * cosine, mask=inside)


@triton.jit
def column_energy(x_at, energy_at, width, BLOCK: tl.constexpr):
    row, column = tl.program_id(0) * width, tl.arange(0, BLOCK)
    x = tl.load(x_at + row + column, mask=column < width)
    tl.atomic_add(energy_at + column, x * x, mask=column < width)


@triton.jit
def mix_residual(x_at, update_at, input_at, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_at + i, mask=i < count)
    update = tl.load(update_at + i, mask=i < count)
    given = tl.load(input_at + i, mask=i < count)
    tl.store(x_at + i, 0.5 * x + 0.125 * update + given, mask=i < count)


def run_layers(given: torch.Tensor, weight: torch.Tensor, layers: int) -> torch.Tensor:
    """Returns the last layer's rows, and below them each column's mean energy."""
    given, weight = given.to("cuda"), weight.to("cuda")
    rows, width = given.shape
    x, energy = given.clone(), torch.zeros_like(weight)
    for _ in range(layers):
        normed, rotated = torch.empty_like(x), torch.empty_like(x)
        rms_norm[(rows,)](x, weight, normed, width, BLOCK=128)
        rotate_pairs[(rows,)](normed, rotated, width, 0.8, 0.6, BLOCK=64)
        column_energy[(rows,)](rotated, energy, width, BLOCK=128)
        grid = (triton.cdiv(rows * width, 256),)
        mix_residual[grid](x, rotated, given, rows * width, BLOCK=256)
    return torch.cat([x, energy[None] / (rows * layers)]).cpu()
