"""Vessel targets for the sets whose labels leave arteries out, completed by a teacher network."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from napari_coronary.core.onnx_runtime import run_graph
from napari_coronary.training.network.architectures import STRIDE
from napari_coronary.training.network.examples import Channel
from recipes.network import datasets

CONNECTIVITY_LEVEL = 40  # of 255


def predict_probabilities(graph, examples, cache_path):
    """Return a teacher's uint8 probability of artery in each example, computed only once."""

    def predict_probability(example):
        image = example.image[0].float().cpu().numpy()
        padded = np.pad(image, [(0, -side % STRIDE) for side in image.shape], "symmetric")
        logits = run_graph(graph, padded[None, None], 1)[0, 0, : len(image), : image.shape[1]]
        return (255 * torch.from_numpy(logits).sigmoid()).round().byte()

    if not cache_path.exists():
        datasets.save_atomically(datasets.map_in_threads(predict_probability, examples), cache_path)
    return torch.load(cache_path)


def set_vessel_target(example, target, pixel_weights):
    """Return `example` with a uint8 vessel `target`, weighted by `pixel_weights` in [0, 1]."""
    example.planes[Channel.VESSEL], example.planes[-1] = target, 255 * pixel_weights
    return replace(example, weights=np.float32([channel == Channel.VESSEL for channel in Channel]))


def complete_arcade_labels(example, probability, model_label_weight):
    """Return an ARCADE example whose outlines are vessel, and whose rest is model-labelled.

    `model_label_weight` is relative to an outlined pixel. The teacher's usual error is a miss, so
    its background is weaker evidence than an expert's outline. A predicted component that touches
    no outline, as often a device as not, is unknown.
    """
    outlines = example.planes[[Channel.NAMED, Channel.LESION]].amax(0).cpu()
    target = torch.maximum(probability, outlines)
    _, components = cv2.connectedComponents((target > CONNECTIVITY_LEVEL).byte().numpy())
    is_known = np.isin(components, [0, *np.unique(components[outlines.numpy() > 0])])
    pixel_weights = torch.where(outlines > 0, 1, model_label_weight) * torch.from_numpy(is_known)
    return set_vessel_target(example, target, pixel_weights)


def complete_dca1_labels(example, probability):
    """Return a DCA1 example that is labeled only where its mask and the teacher agree.

    DCA1's masks often take in the catheter and leave out thin branches.
    """
    mask = example.planes[Channel.VESSEL_DCA1].cpu()
    return set_vessel_target(example, probability, (mask > 127) == (probability > 127))
