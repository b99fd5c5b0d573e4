"""Fine-tuning of the vessel and anatomy networks from their present weights.

PyTorch is imported only once a job starts, so this module can be imported without it.
"""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from napari_coronary.core import defaults
from napari_coronary.core.errors import InputError
from napari_coronary.core.labels import UNKNOWN, VESSEL
from napari_coronary.core.progress import Progress
from napari_coronary.core.types import Array
from napari_coronary.core.validation import check_integer
from napari_coronary.datasets.cases import (
    Case,
    check_both_classes,
    count_class_pixels,
    sample_reservoir,
)
from napari_coronary.datasets.samples import Sample
from napari_coronary.models.anatomy import INPUT_SIZE, AnatomyNetwork, prepare_input
from napari_coronary.models.model import Model
from napari_coronary.models.network import Network
from napari_coronary.preprocessing.normalization import standardize
from napari_coronary.preprocessing.resampling import resize_nearest

if TYPE_CHECKING:
    from napari_coronary.training.network.examples import Example

NEEDS_EXTRA = (
    'Fine-tuning the network needs PyTorch: run pip install ".[train]" in the source directory.'
)
_MAX_STEP_COUNT = 1_000_000
_MAX_FRAME_COUNT = 200
_CURVE_POINT_COUNT = 40
_OVERLAY_COUNT = 8
_CALIBRATION_CROP_COUNT = 12
_MODEL_LABEL_WEIGHT = 0.5


@dataclass(frozen=True)
class _Settings:
    learning_rate: float
    crop_size: int
    crop_count: int
    validation_crop_count: int
    reoriented_fraction: float


_VESSEL_SETTINGS = _Settings(3e-4, 224, 6, 12, 0.4)
# A segment's name depends on the whole tree and on its orientation.
_ANATOMY_SETTINGS = _Settings(1e-4, INPUT_SIZE, 1, 4, 0.0)


def can_fine_tune() -> bool:
    """Return whether the `train` extra is installed."""
    return all(find_spec(package) for package in ("torch", "onnx"))


def fine_tune(
    base: Model,
    training: Sequence[Case],
    validation: Sequence[Case],
    seed: int,
    *,
    steps: int = defaults.FINE_TUNING_STEPS,
) -> Iterator[Progress[Model]]:
    """Fine-tune a vessel network on masks or strokes.

    Parameters
    ----------
    base : Model
        Its detector is a `Network`.
    training, validation : sequence of Case
        The loss on `validation`, which may be empty, is reported.
    seed : int
    steps : int
        The number of batches of random crops.

    Yields
    ------
    Progress
        The last one holds the new model.
    """
    _check_can_start(steps)
    from napari_coronary.training.network.examples import Channel, create_example

    assert isinstance(base.detector, Network)
    channel, class_counts = Channel(base.detector.output), []

    def prepare_example(sample: Sample) -> Example | None:
        frame = sample.prepare_frame(base.resolution)
        labels = frame.resample_labels(sample.labels)
        if not labels.any():
            return None
        class_counts.append(count_class_pixels([labels]))
        targets = {channel: labels == VESSEL}
        return create_example(standardize(frame.image), targets, valid_mask=labels != UNKNOWN)

    rng = np.random.default_rng(seed)
    examples, hashes = yield from _read_examples(training, prepare_example, _MAX_FRAME_COUNT, rng)
    if not examples:
        raise InputError("The dataset has no vessel masks or strokes to fine-tune on.")
    check_both_classes(*np.sum(class_counts, axis=0))
    count = _VESSEL_SETTINGS.validation_crop_count
    held_out, _ = yield from _read_examples(validation, prepare_example, count, rng)
    yield from _train(base, examples, held_out, hashes, _VESSEL_SETTINGS, steps, rng)


def fine_tune_anatomy(
    base: Model,
    training: Sequence[Case],
    validation: Sequence[Case],
    seed: int,
    *,
    steps: int = defaults.FINE_TUNING_STEPS,
) -> Iterator[Progress[Model]]:
    """Fine-tune an anatomy network on segment labels, lesion labels or both.

    An output that a frame has no labels for is held to the base model's prediction, so that
    learning lesions does not erase the names. The parameters are those of `fine_tune`.
    """
    _check_can_start(steps)
    from napari_coronary.training.network.examples import Channel, create_example

    detector = base.detector
    assert isinstance(detector, AnatomyNetwork)

    def prepare_example(sample: Sample) -> Example | None:
        if sample.segments is None and sample.lesions is None:
            return None
        image = prepare_input(sample.run.read_frame(sample.frame))
        maps, valid_mask = detector.predict_maps(image), np.ones(image.shape, bool)
        labels: dict[Channel, Array] = {
            Channel.VESSEL: maps.vessel,
            Channel.NAMED: maps.compute_segment_labels(),
            Channel.LESION: maps.lesion,
        }
        weights = np.full(len(Channel), _MODEL_LABEL_WEIGHT, np.float32)
        for channel, truth in ((Channel.NAMED, sample.segments), (Channel.LESION, sample.lesions)):
            if truth is not None:
                values = truth.labels if channel == Channel.NAMED else truth.labels.clip(max=1)
                labels[channel], weights[channel] = resize_nearest(values, image.shape), 1
                valid_mask &= resize_nearest(truth.valid_mask, image.shape)
        if not valid_mask.any():
            return None
        segment_labels = labels.pop(Channel.NAMED)
        example = create_example(
            image, labels, segment_labels=segment_labels, valid_mask=valid_mask
        )
        return replace(example, weights=example.weights * weights)

    rng = np.random.default_rng(seed)
    examples, hashes = yield from _read_examples(training, prepare_example, _MAX_FRAME_COUNT, rng)
    if not examples:
        raise InputError("The dataset has no segment or lesion labels to fine-tune on.")
    count = _ANATOMY_SETTINGS.validation_crop_count
    held_out, _ = yield from _read_examples(validation, prepare_example, count, rng)
    yield from _train(base, examples, held_out, hashes, _ANATOMY_SETTINGS, steps, rng)


def _check_can_start(steps: int) -> None:
    check_integer("steps", steps, 1, _MAX_STEP_COUNT)
    if not can_fine_tune():
        raise InputError(NEEDS_EXTRA)
    # PyTorch's threads otherwise spin while they wait, which is ruinous when a core is busy.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def _read_examples(
    cases: Sequence[Case],
    prepare_example: Callable[[Sample], Example | None],
    max_count: int,
    rng: np.random.Generator,
) -> Generator[Progress[Model], None, tuple[list[Example], list[str]]]:
    """Return the examples of at most `max_count` frames, and the hashes of those frames."""
    pairs = yield from sample_reservoir(
        max_count, cases, lambda sample: (prepare_example(sample), sample.hash), rng
    )
    labeled = [(example, image_hash) for example, image_hash in pairs if example is not None]
    return [example for example, _ in labeled], [image_hash for _, image_hash in labeled]


def _train(
    base: Model,
    examples: Sequence[Example],
    held_out: Sequence[Example],
    hashes: Sequence[str],
    settings: _Settings,
    steps: int,
    rng: np.random.Generator,
) -> Iterator[Progress[Model]]:
    import torch

    from napari_coronary.training.network import graphs
    from napari_coronary.training.network.augmentation import Augmentation, Batch, sample_batch
    from napari_coronary.training.network.losses import compute_loss
    from napari_coronary.training.network.quantization import quantize_graph
    from napari_coronary.training.network.synthetic_artifacts import render_overlays
    from napari_coronary.training.network.training_loop import Trainer

    detector = base.detector
    assert isinstance(detector, Network | AnatomyNetwork)
    try:
        network = graphs.load_network(detector.network, detector.architecture)
    except ValueError as error:
        raise InputError(f"{base.name!r} cannot be fine-tuned. {error}") from None
    trainer = Trainer(network, compute_loss, settings.learning_rate)
    overlays = render_overlays(_OVERLAY_COUNT, INPUT_SIZE, rng)
    augmentation = Augmentation(settings.reoriented_fraction, unaltered_fraction=0.5)

    def draw_batch(source: Sequence[Example], count: int) -> Batch:
        # Seeding each batch keeps the result independent of other users of the global generator.
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        chosen = [source[index] for index in rng.integers(len(source), size=count)]
        return sample_batch(chosen, settings.crop_size, augmentation, overlays, rng)

    validation_batch = draw_batch(held_out, settings.validation_crop_count) if held_out else None
    losses = []
    for index in range(steps):
        batch = draw_batch(examples, settings.crop_count)
        losses.append(trainer.train_batch(batch, (index + 0.5) / steps).item())
        errors = {}
        if len(losses) >= steps / _CURVE_POINT_COUNT:
            errors["training"], losses = float(np.mean(losses)), []
            if validation_batch is not None:
                errors["validation"] = trainer.evaluate_batch(validation_batch)
        yield Progress("Fine-tuning", index + 1, steps, errors=errors)

    graph, quantized_graph = graphs.replace_weights(detector.network, network), None
    if detector.quantized_network is not None:
        images = draw_batch(examples, _CALIBRATION_CROP_COUNT).images[:, 0].cpu().numpy()
        quantized_graph = quantize_graph(graph, images)
    model = replace(
        base,
        detector=replace(detector, network=graph, quantized_network=quantized_graph),
        training_images=tuple(sorted({*base.training_images, *hashes})),
        provenance={"method": "fine-tuning", "steps": steps},
    )
    yield Progress("Fine-tuning", steps, steps, model)
