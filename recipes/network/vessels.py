"""The stages that train a vessel network."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from napari_coronary.training.network.architectures import ARCHITECTURES, UNet
from napari_coronary.training.network.augmentation import Augmentation, sample_batch
from napari_coronary.training.network.examples import Channel
from napari_coronary.training.network.graphs import load_network
from napari_coronary.training.network.layers import fold_batch_norm
from napari_coronary.training.network.losses import compute_loss
from napari_coronary.training.network.synthetic_artifacts import render_overlays
from napari_coronary.training.network.training_loop import Trainer, move_to_device
from recipes.network import datasets
from recipes.network.model_labels import (
    complete_arcade_labels,
    complete_dca1_labels,
    predict_probabilities,
)
from recipes.network.pruning import copy_pruned_weights
from recipes.network.schedule import run_schedule


@dataclass(frozen=True)
class Phase:
    """One run of the learning rate schedule. `fractions` are those of the crops, by source."""

    learning_rate: float
    augmentation: Augmentation
    fractions: dict[str, float]
    model_label_weight: float = 1.0


STUDENT_ARCHITECTURE = "narrow-unet"
STRONG_AUGMENTATION = Augmentation(reoriented_fraction=0.45, unaltered_fraction=0.4)
WEAK_AUGMENTATION = Augmentation(reoriented_fraction=0.1, unaltered_fraction=0.7)
TEACHER_PHASE = Phase(
    3e-3, STRONG_AUGMENTATION, {"ica_nj": 0.6, "dca1": 0.25, "empty": 0.05, "synthetic": 0.1}
)
STUDENT_SOURCES = "ica_nj", "arcade_segments", "arcade_lesions", "dca1", "empty", "synthetic"
# The narrow network underfits strongly augmented crops, so it ends on nearly unaltered ones.
STUDENT_PHASES = {
    name: Phase(rate, augmentation, dict(zip(STUDENT_SOURCES, fractions, strict=True)), weight)
    for name, rate, augmentation, fractions, weight in (
        ("student", 1.2e-3, STRONG_AUGMENTATION, (0.44, 0.3, 0.07, 0.04, 0.09, 0.06), 0.5),
        ("refinement", 4e-4, WEAK_AUGMENTATION, (0.62, 0.27, 0.01, 0.02, 0.04, 0.04), 0.3),
    )
}
# The (crop size, crop count) of a step's two batches. Small crops learn edges fastest, and large
# ones the context that tells a catheter from an artery. Equal areas keep two threads in step.
EDGE_BATCH_SHAPE = (160, 10)
CONTEXT_BATCH_SHAPES = ((256, 4), (256, 4), (352, 2))
SYNTHETIC_COUNT = 400  # of overlays and of synthetic arteries; at most, of empty frames
WEIGHT_DECAY = 0.05


@torch.no_grad()
def predict_vessels(network, example):
    """Return the (1, 1, row, col) probability of artery in a whole example."""
    (logits,) = move_to_device(network).eval()(example.image[None].float())
    return logits[:, :1].sigmoid()


def create_batch_sampler(sources, phase):
    """Add generated examples to {source: examples}, and return a function from rng to batches."""
    rng = np.random.default_rng(0)
    frames = sources["ica_nj"] + sources.get("arcade", [])[::4]
    frames = frames[:: len(frames) // SYNTHETIC_COUNT + 1]
    empty = datasets.map_in_threads(datasets.create_empty_example, frames)
    backgrounds = [empty[index % len(empty)] for index in range(SYNTHETIC_COUNT)]
    synthetic = datasets.map_in_threads(
        datasets.create_synthetic_example, backgrounds, rng.spawn(SYNTHETIC_COUNT)
    )
    sources = sources | {"empty": empty, "synthetic": synthetic}
    overlays = render_overlays(SYNTHETIC_COUNT, datasets.FRAME_SIZE, rng)

    def draw_batch(crop_size, crop_count, rng):
        names = rng.choice(list(phase.fractions), crop_count, p=list(phase.fractions.values()))
        examples = [sources[name][rng.integers(len(sources[name]))] for name in names]
        return sample_batch(examples, crop_size, phase.augmentation, overlays, rng)

    def draw_batches(rng):
        shapes = EDGE_BATCH_SHAPE, CONTEXT_BATCH_SHAPES[rng.integers(len(CONTEXT_BATCH_SHAPES))]
        return [draw_batch(*shape, rng) for shape in shapes]

    return draw_batches


def run_phase(network, sources, phase, step_count, checkpoint_path):
    trainer = Trainer(network, compute_loss, phase.learning_rate, WEIGHT_DECAY)
    return run_schedule(trainer, create_batch_sampler(sources, phase), step_count, checkpoint_path)


def train_teacher(paths, step_count, checkpoint_path):
    """Return a wide network trained from random weights on the sets that have full masks."""
    sources = {name: datasets.load_examples(name, paths[name]) for name in ("ica_nj", "dca1")}
    torch.manual_seed(0)
    network = run_phase(UNet(), sources, TEACHER_PHASE, step_count, checkpoint_path)
    fold_batch_norm(network)
    return network


def load_student_sources(teacher, paths, model_label_weight, cache_directory):
    """Return {source: examples}, with the `teacher` detector's labels where a set has none."""
    sources = {name: datasets.load_examples(name, paths[name]) for name in paths}
    for name, complete_labels in (
        ("arcade", partial(complete_arcade_labels, model_label_weight=model_label_weight)),
        ("dca1", complete_dca1_labels),
    ):
        cache_path = cache_directory / f"{name}_model_labels.pt"
        predicted = predict_probabilities(teacher.network, sources[name], cache_path)
        sources[name] = datasets.map_in_threads(complete_labels, sources[name], predicted)
    arcade = sources["arcade"]
    sources["arcade_segments"] = [e for e in arcade if e.planes[Channel.NAMED].any()]
    sources["arcade_lesions"] = [e for e in arcade if not e.planes[Channel.NAMED].any()]
    return sources


def train_student(teacher, paths, step_counts, checkpoint_directory):
    """Return a narrow network that starts from the `teacher` detector's pruned weights.

    `step_counts` has the length of each of `STUDENT_PHASES`.
    """
    student = move_to_device(ARCHITECTURES[STUDENT_ARCHITECTURE]())
    wide = move_to_device(load_network(teacher.network, teacher.architecture))
    examples = datasets.load_examples("ica_nj", paths["ica_nj"][::40])
    examples += datasets.load_examples("arcade", paths["arcade"][::200])
    copy_pruned_weights(wide, student, torch.stack([example.image for example in examples]).float())
    for (name, phase), step_count in zip(STUDENT_PHASES.items(), step_counts, strict=True):
        sources = load_student_sources(
            teacher, paths, phase.model_label_weight, checkpoint_directory
        )
        run_phase(student, sources, phase, step_count, checkpoint_directory / f"{name}.pt")
        del sources
    return student
