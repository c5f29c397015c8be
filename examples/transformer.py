"""Compares optimizers on a tiny transformer that predicts the next letter of Python's manual.

python examples/transformer.py
"""

from collections.abc import Callable, Iterator
from pydoc_data.topics import topics
from typing import Any

import torch
from torch import Tensor, nn

import gradrace

WIDTH, CONTEXT, BATCH, EPOCHS, STEPS = 64, 32, 32, 10, 20
TEXT = torch.tensor(list(" ".join(" ".join(topics.values()).split()).encode("ascii", "ignore")))
TRAIN, VAL, TEST = TEXT.tensor_split([int(0.9 * len(TEXT)), int(0.95 * len(TEXT))])


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.letters, self.places = nn.Embedding(128, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, 0, batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 128))

    def loss(self, text: Tensor, starts: Tensor) -> Tensor:
        windows = text[starts[:, None] + torch.arange(CONTEXT + 1)]
        x = self.letters(windows[:, :-1]) + self.places.weight
        mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT)
        for block in self.blocks:
            x = block(x, mask, is_causal=True)
        return nn.functional.cross_entropy(self.head(x).flatten(0, 1), windows[:, 1:].flatten())


def transformer(optimizer: Callable[..., Any], seed: int) -> Iterator[dict[str, float]]:
    torch.manual_seed(seed)
    model, total = Transformer(), EPOCHS * STEPS
    # Muon and its like take the blocks' matrices, and leave the embeddings and the head to AdamW.
    ends = [*model.letters.parameters(), *model.places.parameters(), *model.head.parameters()]
    blocks = list(model.blocks.parameters())
    rule = optimizer([{"params": blocks, "hidden": True}, {"params": ends, "hidden": False}])
    schedule = torch.optim.lr_scheduler.LambdaLR(rule, lambda t: min((t + 1) / 10, 1 - t / total))
    for _ in range(EPOCHS):
        losses = []
        for _ in range(STEPS):
            loss = model.loss(TRAIN, torch.randint(len(TRAIN) - CONTEXT, (BATCH,)))
            rule.zero_grad()
            torch.autograd.backward(loss)
            rule.step()
            schedule.step()
            losses.append(loss.item())
        with torch.no_grad():
            val, test = (model.loss(t, torch.arange(0, len(t) - CONTEXT, 128)) for t in (VAL, TEST))
        yield {"train_loss": sum(losses) / STEPS, "val_loss": val.item(), "test_loss": test.item()}


if __name__ == "__main__":
    optim = ["sgd", "adamw", "muon", "soap"]
    print(gradrace.compare(problem=transformer, optim=optim, tune=True, trials=14))
