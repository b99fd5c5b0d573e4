"""The stage that trains the anatomy network.

Its vessel network is frozen, so the features are computed once and augmented in place of the
frames. That makes a step cheap enough for a CPU.
"""

import copy

import torch
from torch.nn import functional

from napari_coronary.training.network.architectures import (
    SEGMENT_CLASS_COUNT,
    Cascade,
    compute_naming_features,
)
from napari_coronary.training.network.examples import DEVICE, Channel
from napari_coronary.training.network.training_loop import Trainer
from recipes.network import datasets
from recipes.network.schedule import run_schedule
from recipes.network.vessels import WEIGHT_DECAY, predict_vessels

BATCH_SIZE = 8
LABELED_FRACTION = 0.6  # of frames, for either label
CHANNELS = [Channel.NAMED, Channel.LESION]


def load_features(path, base):
    """Return the features, targets, classes and loss weights of a frame, at half its size."""
    example = datasets.load_arcade(path)
    features = compute_naming_features(example.image[None].float(), predict_vessels(base, example))
    targets = functional.avg_pool2d(example.planes[CHANNELS] / 255, 2)
    weights = torch.from_numpy(example.weights[CHANNELS]).to(DEVICE)
    return features[0].half(), targets.half(), example.classes[:, ::2, ::2].clone(), weights


def warp_batch(features, targets, classes, weights):
    """Rotate, scale, shift and bend a batch, and halve its size. Mirroring would change names."""
    count, size = len(features), features.shape[-1]
    angle, scale = 0.17 * torch.randn(count), (0.078 * torch.randn(count)).exp()
    cos, sin, shift = scale * angle.cos(), scale * angle.sin(), 0.1 * torch.randn(2, count)
    affine = torch.stack([cos, -sin, shift[0], sin, cos, shift[1]], 1).view(-1, 2, 3)
    elastic = functional.interpolate(0.02 * torch.randn(count, 2, 5, 5), size=size, mode="bicubic")
    grid = functional.affine_grid(affine, (count, 1, size, size), False)
    grid = (grid + elastic.permute(0, 2, 3, 1)).to(DEVICE)
    warped = functional.grid_sample(
        torch.cat([features, targets], 1).float(), grid, align_corners=False
    )
    features, targets = functional.avg_pool2d(warped, 2).split([4, len(CHANNELS)], dim=1)
    features = features * (0.12 * torch.randn(count, 4, 1, 1, device=DEVICE)).exp()
    classes = functional.grid_sample(
        classes.float(), grid[:, 2::4, 2::4], "nearest", "border", False
    )
    return features.contiguous(memory_format=torch.channels_last), targets, classes, weights


def compute_naming_loss(network, batch):
    """Return cross-entropy plus Dice loss, and cross-entropy of the classes of named pixels."""
    features, targets, classes, weights = batch
    logits, class_logits = (output.float() for output in network(features))
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    predicted = logits.sigmoid()
    total = (predicted.square() + targets.square()).sum((2, 3))
    dice = (2 * (predicted * targets).sum((2, 3)) + 5) / (total + 5)
    loss = ((5 * entropy.mean((2, 3)) + 1 - dice) * weights).sum() / (
        LABELED_FRACTION * len(weights)
    )
    named = functional.avg_pool2d(targets[:, :1], 2) * weights[:, 0, None, None, None]
    one_hot = (
        classes == torch.arange(SEGMENT_CLASS_COUNT, device=DEVICE).view(1, -1, 1, 1)
    ) * named
    one_hot = one_hot * (one_hot.sum((2, 3), keepdim=True) + 3).rsqrt()  # favors small segments
    return loss - (one_hot * class_logits.log_softmax(1)).sum() / one_hot.sum().clamp(min=1)


def train_anatomy_network(base, paths, step_count, checkpoint_path):
    """Return a `Cascade` of `base` and a naming network that is trained on its output."""
    frames = [load_features(path, base) for path in paths["arcade"]]

    def draw_batches(rng):
        chosen = [frames[index] for index in rng.integers(len(frames), size=BATCH_SIZE)]
        return [warp_batch(*map(torch.stack, zip(*chosen, strict=True)))]

    torch.manual_seed(0)
    cascade = Cascade()
    cascade.vessel = copy.deepcopy(base)
    trainer = Trainer(cascade.naming, compute_naming_loss, 3e-3, WEIGHT_DECAY)
    run_schedule(trainer, draw_batches, step_count, checkpoint_path)
    return cascade
