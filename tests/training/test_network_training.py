"""Augmentation, losses, the optimizer and ONNX conversion."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import napari_coronary as nc
from napari_coronary.core.onnx_runtime import run_graph, run_graph_outputs
from napari_coronary.preprocessing.normalization import normalize_min_max, standardize
from napari_coronary.training.network import graphs, quantization
from napari_coronary.training.network.appearance import standardize_batch
from napari_coronary.training.network.architectures import ARCHITECTURES
from napari_coronary.training.network.augmentation import Augmentation, sample_batch
from napari_coronary.training.network.examples import Channel, create_example, inpaint_vessels
from napari_coronary.training.network.losses import compute_binary_loss, compute_class_loss
from napari_coronary.training.network.synthetic_arteries import render_tree
from napari_coronary.training.network.synthetic_artifacts import render_overlays
from napari_coronary.training.network.training_loop import Trainer

RELEASED_FINE_TUNED = Path(__file__).parents[1] / "models/released/fine-tuned/v1.coronary"


@pytest.fixture(scope="module")
def phantom():
    image, mask = nc.synthetic_angiogram(256)
    return standardize(normalize_min_max(image)), mask


@pytest.fixture
def rng():
    torch.manual_seed(0)
    return np.random.default_rng(0)


def draw_batch(example, rng, reoriented_fraction=0.5, size=128):
    overlays = torch.zeros(1, 3, size, size)
    return sample_batch([example] * 16, size, Augmentation(reoriented_fraction, 1), overlays, rng)


def test_batched_standardization_matches_preprocessing():
    image = normalize_min_max(np.pad(nc.synthetic_angiogram(448)[0], 32))
    batched = standardize_batch(255 * torch.from_numpy(image)[None, None])
    np.testing.assert_allclose(batched[0, 0], standardize(image), atol=0.02)


@pytest.mark.parametrize("shape", [(256, 256), (90, 250), (250, 90)])
def test_crops_keep_images_and_targets_aligned(phantom, rng, shape):
    mask = phantom[1][: shape[0], : shape[1]]
    batch = draw_batch(create_example(-3.0 * mask, {Channel.VESSEL: mask}), rng)
    is_vessel = batch.targets[:, :1] > 0.9
    assert is_vessel.sum() > 500
    assert (batch.images[is_vessel] < -1.5).float().mean() > 0.99


def test_reoriented_crops_teach_no_names(phantom, rng):
    image, mask = phantom
    example = create_example(image, {}, segment_labels=7 * mask.astype(np.uint8))
    upright, reoriented = draw_batch(example, rng, 0), draw_batch(example, rng, 1)
    assert upright.weights[:, Channel.NAMED].all()
    assert (upright.classes == 6).all()
    assert not reoriented.weights.any()


def test_loss_ignores_unknown_pixels_and_missing_labels(phantom, rng):
    image, mask = phantom
    valid_mask = np.indices(mask.shape)[1] < 128
    batch = draw_batch(create_example(image, {Channel.VESSEL: mask}, valid_mask=valid_mask), rng)
    logits = torch.randn(16, 4, 128, 128, requires_grad=True)
    class_logits = torch.randn(16, 25, 32, 32, requires_grad=True)
    (compute_binary_loss(logits, batch) + compute_class_loss(class_logits, batch)).backward()
    assert torch.equal(logits.grad[:, :1] != 0, batch.valid_mask > 0)
    assert not logits.grad[:, 1:].any()
    assert not class_logits.grad.any()


def test_inpainting_removes_the_arteries(phantom):
    image, mask = phantom
    empty = inpaint_vessels(image, mask)
    assert image[mask].mean() < -1.5
    assert abs(empty[mask].mean() - empty[~mask].mean()) < 0.7


def test_rendering_is_finite_and_synthetic_arteries_are_dark_inside_their_mask(rng):
    overlays = render_overlays(12, 256, rng)
    assert overlays.isfinite().all()
    assert overlays.min() > -0.1
    for is_plain in (True, False) * 3:
        attenuation, mask = render_tree(256, rng, is_plain=is_plain)
        assert (attenuation * mask).sum() > 0.6 * attenuation.sum()


def test_trainer_fits_a_linear_map(rng):
    network = nn.Sequential(nn.Linear(8, 16), nn.Linear(16, 4))
    inputs = torch.randn(64, 8)
    batch = inputs, inputs @ torch.randn(8, 4)
    trainer = Trainer(network, lambda net, pair: (net(pair[0]) - pair[1]).square().mean(), 0.1)
    initial_loss = trainer.evaluate_batch(batch)
    for index in range(150):
        trainer.train_batch(batch, (index + 0.5) / 150)
    assert trainer.evaluate_batch(batch) < 0.01 * initial_loss


def test_concurrent_batch_gradients_match_concatenated_batch(rng):
    inputs = torch.randn(2, 32, 8)

    def take_step(batches, map_batches):
        torch.manual_seed(0)
        network = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8))
        trainer = Trainer(network, lambda net, x: (net(x) - x).square().mean(), 0.1)
        loss = trainer.train_batches(batches, 0.2, map_batches)
        return loss, *(parameter.grad for parameter in network.parameters())

    with ThreadPoolExecutor(2) as pool:
        actual = take_step(list(inputs), pool.map)
    # Processors that have bfloat16 train in it.
    torch.testing.assert_close(actual, take_step([inputs.flatten(0, 1)], map), rtol=0, atol=0.01)


@pytest.mark.parametrize("name", ["network", "anatomy", RELEASED_FINE_TUNED])
def test_pytorch_network_computes_what_its_graph_does(phantom, name):
    detector, image = nc.load_model(name).detector, phantom[0][None, None, 32:160, :192]
    network = graphs.load_network(detector.network, detector.architecture)
    with torch.no_grad():
        outputs = network(torch.from_numpy(image))
    expected = run_graph_outputs(detector.network, image).values()
    for actual, reference in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(actual, reference, atol=2e-3)
    assert graphs.replace_weights(detector.network, network) == detector.network


@pytest.mark.parametrize("architecture", ["cascade", "unknown"])
def test_load_network_rejects_another_architecture(architecture):
    graph = graphs.export_graph(ARCHITECTURES["unet"]())
    with pytest.raises(ValueError, match="architecture"):
        graphs.load_network(graph, architecture)


def test_quantized_graph_agrees_with_the_float_graph(phantom):
    detector, image = nc.load_model("network").detector, phantom[0]
    expected, actual = (
        run_graph(graph, image[None, None])[0, 0] > 0
        for graph in (detector.network, quantization.quantize_graph(detector.network, [image]))
    )
    assert 2 * (actual & expected).sum() / (actual.sum() + expected.sum()) > 0.98


@pytest.mark.parametrize("architecture", ["unet", "narrow-unet"])
def test_replacing_slow_operators_leaves_the_logits_identical(rng, monkeypatch, architecture):
    graph = graphs.export_graph(ARCHITECTURES[architecture]())
    images = rng.standard_normal((2, 64, 96), np.float32)
    replaced = quantization.quantize_graph(graph, images)
    monkeypatch.setattr(quantization, "_replace_slow_operators", lambda _: None)
    original = quantization.quantize_graph(graph, images)
    assert "Resize" not in {node.op_type for node in onnx.load_from_string(replaced).graph.node}
    for shape in ((32, 32), (96, 160), (128, 32)):
        image = rng.standard_normal((1, 1, *shape), np.float32)
        np.testing.assert_array_equal(run_graph(replaced, image), run_graph(original, image))
