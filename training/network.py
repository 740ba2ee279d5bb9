"""The generalist in torch: a residual U-Net whose batch normalisation is folded away on export."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from topotrace.evidence.generalist.inputs import PLANES
from topotrace.evidence.generalist.layers import MAPS, USUAL_LOG_RADIUS

WIDTHS = (32, 64, 128, 176)
DEEP_LAYERS = 2


def _layer(inputs: int, outputs: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Network(nn.Module):
    """It sees only a bounded neighbourhood of each pixel, so that tiles leave no seams."""

    def __init__(self) -> None:
        super().__init__()
        self.first = _layer(4 * PLANES, WIDTHS[0])
        self.hints = nn.ModuleList(nn.Linear(2, width, bias=False) for width in WIDTHS)
        self.encode = nn.ModuleList(_layer(width, width) for width in WIDTHS)
        self.down = nn.ModuleList(_layer(a, b) for a, b in pairwise(WIDTHS))
        self.deep = nn.Sequential(*(_layer(WIDTHS[-1], WIDTHS[-1]) for _ in range(DEEP_LAYERS)))
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1, bias=False) for a, b in pairwise(WIDTHS))
        self.decode = nn.ModuleList(
            nn.Sequential(_layer(width, width), _layer(width, width)) for width in WIDTHS[:-1]
        )
        self.last = nn.Conv2d(WIDTHS[0], 4 * MAPS, 3, padding=1)
        self.to(memory_format=torch.channels_last)

    def forward(self, planes: Tensor, radius: Tensor) -> Tensor:
        """Return the maps of (N, PLANES, H, W) pictures. A `radius` of 0 asks for any size."""
        told = (radius > 0).float()
        hint = torch.stack([told, told * (torch.log2(radius.clamp(min=1)) - USUAL_LOG_RADIUS)], 1)
        folded = functional.pixel_unshuffle(planes, 2).contiguous(memory_format=torch.channels_last)
        values, skipped = self.first(folded), []
        for level, encode in enumerate(self.encode):
            if level:
                skipped.append(values)
                values = self.down[level - 1](functional.avg_pool2d(values, 2))
            values = values + self.hints[level](hint)[..., None, None]
            values = values + encode(values)
        values = values + self.deep(values)
        for level in reversed(range(len(skipped))):
            values = skipped[level] + functional.interpolate(
                self.narrow[level](values), scale_factor=2.0
            )
            values = values + self.decode[level](values)
        return functional.pixel_shuffle(self.last(values), 2).float()
