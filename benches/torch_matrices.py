"""The matrix optimizers in PyTorch. Parameters are each layer's weight and bias in turn."""

from typing import Any

import pytorch_optimizer
import torch
from torch import Tensor


def soap(parameters: list[Tensor], **_: Any) -> Any:
    return pytorch_optimizer.SOAP(parameters)


def normuon(parameters: list[Tensor], **_: Any) -> Any:
    """As published, it orthogonalises in bfloat16."""
    hidden, others = parameters[:-2:2], parameters[1:-2:2] + parameters[-2:]
    adam = {"params": others, "use_muon": False, "lr": 0.001}
    return pytorch_optimizer.NorMuon([{"params": hidden, "use_muon": True}, adam])


def adafactor(parameters: list[Tensor], foreach: bool = False, **_: Any) -> Any:
    return torch.optim.Adafactor(parameters, foreach=foreach)


class Shampoo(torch.optim.Optimizer):
    """The variant that gradrace has, in f32 and in place."""

    def __init__(self, parameters: list[Tensor], **_: Any) -> None:
        super().__init__(parameters, {})
        self.t = 0
        for p in parameters:
            squares = [torch.zeros(side, side) for side in p.shape if p.ndim == 2]
            self.state[p] = {"m": torch.zeros_like(p), "v": torch.zeros_like(p), "LR": squares}

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        self.t += 1
        for p, state in self.state.items():
            g, t = p.grad, self.t
            assert g is not None
            m, v = state["m"].lerp_(g, 0.1), state["v"].mul_(0.99).addcmul_(g, g, value=0.01)
            u = m / (v / (1 - 0.99**t)).sqrt_().add_(1e-8)
            for square, side in zip(state["LR"], [g, g.t()], strict=False):
                square.addmm_(side, side.T, beta=0.99, alpha=0.01)
            if state["LR"] and t % 10 == 0:
                eigens = map(torch.linalg.eigh, state["LR"])
                state["roots"] = [q * s.clamp(min=1e-6 * s[-1]) ** -0.25 @ q.T for s, q in eigens]
            if "roots" in state:
                direction = state["roots"][0] @ m @ state["roots"][1]
                u = direction.mul_(u.norm() / direction.norm())
            p.sub_(u, alpha=0.003 / (1 - 0.9**t))
