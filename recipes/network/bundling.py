"""Turn a trained vessel network into a detector, with a threshold from the validation images."""

import numpy as np
import torch

from napari_coronary.models.network import Network
from napari_coronary.training.network.examples import Channel
from napari_coronary.training.network.graphs import export_graph
from napari_coronary.training.network.quantization import quantize_graph
from recipes.network import datasets
from recipes.network.vessels import STUDENT_ARCHITECTURE, predict_vessels

THRESHOLDS = np.arange(0.2, 0.71, 0.025)
DICE_TOLERANCE = 0.005


def score_thresholds(network, examples, channel):
    """Return the mean Dice and sensitivity at each of `THRESHOLDS`, where `channel` is labeled."""
    scores = []
    for example in filter(lambda example: example.weights[channel], examples):
        predicted = predict_vessels(network, example)[0].cpu().numpy() > THRESHOLDS[:, None, None]
        expected = example.planes[channel].cpu().numpy() > 127
        overlap = (predicted & expected).sum((1, 2))
        total = predicted.sum((1, 2)) + expected.sum()
        scores.append([2 * overlap / total, overlap / expected.sum()])
    return np.mean(scores, axis=0)


def select_threshold(network, paths):
    """Return the most sensitive threshold within `DICE_TOLERANCE` of the best Dice on ICA_NJ."""
    ica_nj, arcade = (datasets.load_examples(name, paths[name]) for name in ("ica_nj", "arcade"))
    dice, _ = score_thresholds(network, ica_nj, Channel.VESSEL)
    _, sensitivity = score_thresholds(network, arcade, Channel.NAMED)
    index = np.argmax(dice >= dice.max() - DICE_TOLERANCE)
    print(
        f"Validation at threshold {THRESHOLDS[index]:.3f}: ICA_NJ Dice {dice[index]:.4f},"
        f" ARCADE sensitivity {sensitivity[index]:.4f}"
    )
    return float(THRESHOLDS[index])


def build_vessel_detector(network, training_paths, validation_paths):
    """Return the quantized detector, with its bias moved so that the chosen threshold is 0.5."""
    threshold = select_threshold(network, validation_paths)
    with torch.no_grad():
        network.head.bias -= np.log(threshold / (1 - threshold))
    graph = export_graph(network)
    calibration_paths = training_paths["arcade"][::100] + training_paths["ica_nj"][::25]
    images = (datasets.standardize_image(datasets.read_image(path)) for path in calibration_paths)
    quantized_graph = quantize_graph(graph, images)
    return Network(graph, architecture=STUDENT_ARCHITECTURE, quantized_network=quantized_graph)
