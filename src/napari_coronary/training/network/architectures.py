"""The network architectures, by the name that a model file stores."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_coronary.training.network.layers import Conv, Residual, TransformerBlock, Up

STRIDE = 32
"""Input sides must be multiples of this."""
CLASS_STRIDE = 4
"""Input pixels per pixel of the segment class logits."""
SEGMENT_CLASS_COUNT = 25
_INITIAL_LOGIT = -3.0  # about one pixel in 20 is foreground


class UNet(nn.Module):
    """A vessel network: a U-Net that starts and ends at half resolution.

    Maps (batch, 1, row, col) frames to (batch, `output_count`, row, col) logits, one per labeling
    convention. `widths` are the channel counts of the levels, finest first. Multiples of 16 fill
    onnxruntime's vector blocks.
    """

    def __init__(
        self,
        widths: Sequence[int] = (32, 48, 80, 112, 144),
        output_count: int = 2,
        head_size: int = 3,
    ) -> None:
        super().__init__()
        self.encoder = nn.ModuleList([nn.Sequential(Conv(1, widths[0], 6, stride=2), nn.ReLU())])
        self.encoder.extend(
            nn.Sequential(Conv(in_channels, width, stride=2), nn.ReLU(), Residual(width))
            for in_channels, width in pairwise(widths)
        )
        self.decoder = nn.ModuleList(Up(*pair) for pair in pairwise(reversed(widths)))
        self.head = nn.Conv2d(widths[0], 4 * output_count, head_size, padding=head_size // 2)
        nn.init.constant_(self.head.get_parameter("bias"), _INITIAL_LOGIT)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        x, *skips = _encode(self.encoder, image)
        for level, skip in zip(self.decoder, skips, strict=True):
            x = level(x, skip)
        return (functional.pixel_shuffle(self.head(x), 2),)


class NamingNet(nn.Module):
    """A small U-Net with self-attention at its coarsest level, which sees the whole tree.

    Maps (batch, 4, row, col) features to (batch, 2, row, col) logits of `Channel.NAMED` and
    `Channel.LESION`, and (batch, 25, row / 2, col / 2) class logits. The class logits say which
    segment a pixel belongs to, given that it belongs to one.
    """

    def __init__(self) -> None:
        super().__init__()
        widths = (24, 48, 96, 160)
        self.encoder = nn.ModuleList([nn.Sequential(Conv(4, widths[0]), nn.ReLU())])
        for in_channels, width in pairwise(widths):
            blocks = [Residual(width)] if width < widths[-1] else []
            self.encoder.append(
                nn.Sequential(Conv(in_channels, width, stride=2), nn.ReLU(), *blocks)
            )
        self.position = nn.Parameter(0.3 * torch.randn(1, widths[-1], 4, 4))
        self.transformer = nn.Sequential(
            *(TransformerBlock(widths[-1], head_count=5, drop_rate=0.05) for _ in range(3)),
            nn.LayerNorm(widths[-1]),
        )
        self.decoder = nn.ModuleList(Up(*pair) for pair in pairwise(reversed(widths)))
        self.class_head = nn.Conv2d(widths[1], SEGMENT_CLASS_COUNT, 1)
        self.head = nn.Conv2d(widths[0], 2, 1)
        nn.init.constant_(self.head.get_parameter("bias"), _INITIAL_LOGIT)

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        x, *skips = _encode(self.encoder, features)
        tokens = (x + _resize(self.position, x.shape[2:])).flatten(2).transpose(1, 2)
        x = self.transformer(tokens).transpose(1, 2).reshape(x.shape).to(x.dtype)
        x = self.decoder[1](self.decoder[0](x, skips[0]), skips[1])
        return self.head(self.decoder[2](x, skips[2])), self.class_head(x)


class Cascade(nn.Module):
    """The anatomy network: a `UNet` whose output feeds a `NamingNet` at a quarter of the size.

    Maps (batch, 1, row, col) frames to (batch, 4, row, col) logits, in the order of
    `examples.Channel`, and (batch, 25, row / 4, col / 4) class logits.
    """

    def __init__(self) -> None:
        super().__init__()
        self.vessel, self.naming = UNet(), NamingNet()

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        (vessel_logits,) = self.vessel(image)
        features = compute_naming_features(image, vessel_logits[:, :1].sigmoid())
        features = functional.avg_pool2d(features, 2)
        logits, class_logits = self.naming(features)
        logits = torch.cat([vessel_logits, _resize(logits, image.shape[2:])], dim=1)
        return logits, _resize(class_logits, features.shape[2:])


def compute_naming_features(image: Tensor, probability: Tensor) -> Tensor:
    """Return gray level, vessel probability, vessel width and vessel contrast, each of order 1.

    Parameters
    ----------
    image, probability : (batch, 1, row, col) tensor
        Standardized frames, and the vessel network's output for them.

    Returns
    -------
    (batch, 4, row / 2, col / 2) tensor
    """

    def average_locally(x: Tensor, size: int) -> Tensor:
        return functional.avg_pool2d(x, size, 1, size // 2, count_include_pad=False)

    image, probability = functional.avg_pool2d(image, 2), functional.avg_pool2d(probability, 2)
    dilated = functional.max_pool2d(functional.avg_pool2d(image, 2), 7, 1, 3)
    background = average_locally(-functional.max_pool2d(-dilated, 7, 1, 3), 3)
    contrast = _resize(background, image.shape[2:]) - image
    # The prior of 30 pixels keeps the mean near 1 in a frame with no vessel.
    total = (contrast * probability).sum((2, 3), keepdim=True)
    mean_contrast = (total + 30) / (probability.sum((2, 3), keepdim=True) + 30)
    contrast = (contrast / mean_contrast.clamp(min=0.05)).clamp(-0.75, 3.5)
    width = functional.max_pool2d(average_locally(probability, 9), 3, 1, 1) * probability
    return torch.cat([0.5 * image, 2 * probability, 3 * width, contrast], dim=1)


def _encode(encoder: nn.ModuleList, x: Tensor) -> list[Tensor]:
    """Return the features of every encoder level, coarsest first."""
    features = []
    for level in encoder:
        x = level(x)
        features.append(x)
    return features[::-1]


def _resize(x: Tensor, shape: Sequence[int]) -> Tensor:
    return functional.interpolate(x, size=tuple(shape), mode="bilinear")


ARCHITECTURES: dict[str, Callable[[], nn.Module]] = {
    "unet": UNet,
    "narrow-unet": partial(UNet, (16, 32, 64, 96, 128), output_count=1, head_size=1),
    "cascade": Cascade,
}
