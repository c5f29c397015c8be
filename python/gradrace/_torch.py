"""A model file as a PyTorch module."""

import json
import re
from pathlib import Path

import torch
from torch import nn

from ._model_file import read_header


class Network(nn.Module):
    """Takes images as [count, ...], with pixels from 0 to 1 or from 0 to 255, and gives logits.

    Output `i` is the label `first_label + i`. An autoencoder's are the pixels, before a sigmoid.
    The layers with weights are `l1`, `l2` and so on, as in the file.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        header, start = read_header(path)
        about = header.pop("__metadata__")
        self.activation: str = about["activation"]
        self.mean, self.std = float(about["mean"]), float(about["std"])
        self.first_label = int(about["first_label"])
        self.class_names: list[str] | None = json.loads(about.get("class_names", "null"))

        stored = memoryview(bytearray(path.read_bytes()))[start:]

        def tensor(name: str) -> torch.Tensor:
            low, high = header[name]["data_offsets"]
            values = torch.frombuffer(stored[low:high], dtype=torch.float32)
            return values.reshape(header[name]["shape"]).clone()

        # Formats 1 and 2 have only dense layers, and do not list them.
        dense = "-".join(str(header[f"l{n}.bias"]["shape"][0]) for n in range(1, len(header) // 2))
        self.layers: list[str] = re.findall(r"[a-z]*\d[\w.]*", about.get("model", dense))
        self.size = int(about["height"]), int(about["width"])
        weighted = [layer for layer in self.layers if layer[:4] not in ("pool", "drop")]
        for number, layer in enumerate([*weighted, "last"], 1):
            outputs, inputs, *kernel = header[f"l{number}.weight"]["shape"]
            padding = "same" if layer.endswith("same") else "valid"
            # On no device, so that it draws no random numbers from the caller's generator.
            self.add_module(
                f"l{number}",
                nn.Conv2d(inputs, outputs, kernel[0], padding=padding, device="meta")
                if kernel
                else nn.Linear(inputs, outputs, device="meta"),
            )
        self.load_state_dict({name: tensor(name) for name in header}, assign=True)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x = images.flatten(1).to(self.get_parameter("l1.weight").dtype)
        # The margins leave room for noise on pixels from 0 to 1.
        if not torch.compiler.is_compiling() and (x < -0.4).any():
            raise ValueError(
                "these pixels are negative, and the module standardises its input itself; "
                "give pixels from 0 to 1, or from 0 to 255"
            )
        x = torch.where((x > 1.5).any(), x / 255, x)
        x = torch.unflatten((x - self.mean) / self.std, 1, (1, *self.size))
        weighted = self.children()
        for layer in self.layers:
            if layer.startswith("pool"):
                x = nn.functional.max_pool2d(x, int(layer[4:]))
            elif layer.startswith("drop"):
                x = nn.functional.dropout(x, float(layer[4:]), self.training)
            else:
                x = next(weighted)(x if layer.startswith("conv") else x.flatten(1))
                x = getattr(torch, self.activation)(x)
        logits: torch.Tensor = next(weighted)(x.flatten(1))
        return logits

    def extra_repr(self) -> str:
        return f"activation={self.activation}, mean={self.mean}, std={self.std}"
