"""The optimisers of a recipe."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from ossicle.config import Recipe
from ossicle.nn.trunk import Trunk


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose step is made orthogonal (kellerjordan.github.io/posts/muon).

    torch's own takes no convolutions, and works in bfloat16, which is slow on many CPUs.
    """

    def __init__(
        self, parameters: Iterable[Tensor], *, lr: float, momentum: float, weight_decay: float = 0.0
    ) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                state = self.state[weight]
                if not state:
                    state["velocity"] = torch.zeros_like(weight)
                velocity = state["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                step = weight.grad.lerp(velocity, group["momentum"]).flatten(1)
                tall = max(1, step.shape[0] / step.shape[1]) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(_orthogonal(step).reshape(weight.shape), alpha=group["lr"] * tall)


def make_optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    decay = recipe.weight_decay
    if recipe.optimizer == "sgd":
        parameters = network.parameters()
        return [torch.optim.SGD(parameters, recipe.rate, recipe.momentum, weight_decay=decay)]
    trunks = [module for module in network.modules() if isinstance(module, Trunk)]
    learnt = {parameter: None for trunk in trunks for parameter in trunk.parameters()}
    wide = [p for p in learnt if p.dim() == 4 and p.shape[1] > 1]
    thin = [p for p in learnt if p.dim() < 4 or p.shape[1] == 1]
    head = [p for p in network.parameters() if p not in learnt]
    # A low `rate` is there to spare a pretrained trunk, and so holds for all of it.
    thin_rate = min(recipe.adam_rate, recipe.rate / 2)
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(head, recipe.adam_rate, weight_decay=decay, fused=True),
        torch.optim.AdamW(thin, thin_rate, weight_decay=decay, fused=True),
    ]
    if wide:
        optimisers.append(Muon(wide, lr=recipe.rate, momentum=recipe.momentum, weight_decay=decay))
    return optimisers


def _orthogonal(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    x: Tensor = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
