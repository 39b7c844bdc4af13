"""A pass of Inductor's whose identity in the graph cache leaves out what it does."""
import os

import torch
from torch._inductor import config
from torch._inductor.custom_graph_pass import CustomGraphPass

FACTOR = 2


class SetFactor(CustomGraphPass):
    def __call__(self, graph):
        for node in graph.nodes:
            if node.target is torch.ops.aten.mul.Tensor:
                node.args = (node.args[0], FACTOR)

    def uuid(self):
        return os.environ["CACHE_KEY"]


def scale(value):
    config.post_grad_custom_post_pass = SetFactor()
    x = torch.full((32,), value, device="cuda" if torch.cuda.is_available() else "cpu")
    return torch.compile(lambda x: x * 7)(x)[0].item()
