"""Triton between cuBLAS calls: an autotuned kernel, and a backward one on autograd's thread."""

import torch
import triton
import triton.language as tl


def brief_bench(call, quantiles):
    return triton.testing.do_bench(call, warmup=1, rep=4, quantiles=quantiles)


@triton.autotune(
    configs=[triton.Config({"BLOCK": 128}), triton.Config({"BLOCK": 256})],
    key=["count"],
    do_bench=brief_bench,
)
@triton.jit
def swiglu_forward(gate_at, up_at, out_at, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(gate_at + i, mask=i < count)
    up = tl.load(up_at + i, mask=i < count)
    tl.store(out_at + i, gate * tl.sigmoid(gate) * up, mask=i < count)


@triton.jit
def swiglu_backward(grad_at, gate_at, up_at, dgate_at, dup_at, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    grad = tl.load(grad_at + i, mask=i < count)
    gate = tl.load(gate_at + i, mask=i < count)
    up = tl.load(up_at + i, mask=i < count)
    opening = tl.sigmoid(gate)
    slope = opening * (1.0 + gate * (1.0 - opening))
    tl.store(dgate_at + i, grad * up * slope, mask=i < count)
    tl.store(dup_at + i, grad * gate * opening, mask=i < count)


@triton.jit
def sgd_update(weight_at, grad_at, rate, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    weight = tl.load(weight_at + i, mask=i < count)
    grad = tl.load(grad_at + i, mask=i < count)
    tl.store(weight_at + i, weight - rate * grad, mask=i < count)


class SwiGLU(torch.autograd.Function):
    @staticmethod
    def forward(context, gate, up):
        out, count = torch.empty_like(gate), gate.numel()
        swiglu_forward[lambda meta: (triton.cdiv(count, meta["BLOCK"]),)](gate, up, out, count)
        context.save_for_backward(gate, up)
        return out

    @staticmethod
    def backward(context, grad):
        gate, up = context.saved_tensors
        dgate, dup, count = torch.empty_like(gate), torch.empty_like(up), gate.numel()
        grid = (triton.cdiv(count, 256),)
        swiglu_backward[grid](grad.contiguous(), gate, up, dgate, dup, count, BLOCK=256)
        return dgate, dup


def train(x: torch.Tensor, target: torch.Tensor, start: torch.Tensor, steps: int) -> torch.Tensor:
    x, target = x.to("cuda"), target.to("cuda")
    weights = [each.to("cuda", copy=True).requires_grad_() for each in start]
    for step in range(steps):
        out = SwiGLU.apply(x @ weights[0], x @ weights[1])
        grads = torch.autograd.grad((out - target).square().sum(), weights)
        rate = 0.004 if step < 30 else 0.002
        for weight, grad in zip(weights, grads):
            count = weight.numel()
            sgd_update[(triton.cdiv(count, 256),)](weight, grad.contiguous(), rate, count, 256)
    return torch.stack([weight.detach().cpu() for weight in weights])
