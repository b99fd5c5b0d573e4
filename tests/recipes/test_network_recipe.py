"""The network recipe runs from the data to the bundled models, and resumes."""

import numpy as np
import pytest
import torch

import napari_coronary as nc
from napari_coronary.training.network.architectures import UNet
from napari_coronary.training.network.examples import Channel, create_example
from napari_coronary.training.network.layers import fold_batch_norm
from napari_coronary.training.network.training_loop import Trainer
from recipes.network import __main__ as recipe
from recipes.network import datasets, model_labels, schedule, vessels
from recipes.network.pruning import copy_pruned_weights


def test_train_networks_writes_loadable_models(data, tmp_path, monkeypatch):
    arcade, ica_nj = data / "arcade_train/images", sorted((data / "ica_nj/train/images").iterdir())
    training = {
        "arcade": [arcade / "syntax_26.jpg", arcade / "stenosis_10.jpg"],
        "ica_nj": ica_nj[:1],
        "dca1": [data / "dca1/train/1.pgm"],
    }
    validation = {"arcade": [arcade / "syntax_26.jpg"], "ica_nj": ica_nj[-1:]}
    monkeypatch.setattr(datasets, "list_images", lambda _: (training, validation))
    monkeypatch.setattr(vessels, "SYNTHETIC_COUNT", 2)
    monkeypatch.setattr(
        recipe, "write_bundled", lambda model: model.save(tmp_path / f"{model.name}.coronary")
    )
    recipe.train_networks(
        data, tmp_path, teacher_steps=1, vessel_steps=1, refinement_steps=1, anatomy_steps=1
    )

    image = nc.synthetic_angiogram(96)[0]
    for name, image_count in (("network-dca1", 2), ("network", 4), ("anatomy", 4)):
        model = nc.load_model(tmp_path / f"{name}.coronary")
        assert len(model.training_images) == image_count
        assert np.isfinite(nc.segment(image, model).score).all()


def test_resumed_schedule_matches_uninterrupted_schedule(tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "CHECKPOINT_INTERVAL", 2)

    def train_weights(name, batch_count):
        remaining = iter(range(batch_count))

        def draw_batches(rng):
            next(remaining)
            return [torch.randn(8, 4) + rng.random(), torch.randn(3, 4)]

        torch.manual_seed(0)
        trainer = Trainer(torch.nn.Linear(4, 4), lambda net, x: (net(x) - x).square().mean(), 0.1)
        return schedule.run_schedule(trainer, draw_batches, 7, tmp_path / name).weight

    with pytest.raises(StopIteration):
        train_weights("resumed.pt", batch_count=5)
    assert torch.equal(train_weights("resumed.pt", 3), train_weights("uninterrupted.pt", 7))


def test_validation_split_groups_duplicate_frames(data, tmp_path):
    originals = sorted((data / "arcade_train/images").iterdir())[:40]
    copies = [tmp_path / f"copy_{path.name}" for path in originals]
    for original, copy in zip(originals, copies, strict=True):
        copy.write_bytes(original.read_bytes())
    validation = datasets.select_arcade_validation(originals + copies)
    assert 0 < len(validation) < 40
    assert [path in validation for path in originals] == [path in validation for path in copies]


def test_pruning_drops_the_channels_that_contribute_nothing():
    torch.manual_seed(0)
    wide, images = UNet((8, 8, 8)), torch.randn(2, 1, 32, 32)
    fold_batch_norm(wide)
    with torch.no_grad():
        for module in wide.modules():
            if isinstance(module, torch.nn.Conv2d) and module.in_channels > 1:
                module.weight[:, ::2] = 0
                module.bias.fill_(0.5)
        narrow = UNet((4, 4, 4))
        copy_pruned_weights(wide, narrow, images)
        torch.testing.assert_close(narrow(images), wide(images))


def test_arcade_labels_are_never_background_where_the_teacher_sees_a_vessel():
    outline, branch, device, background = (
        np.s_[10, 5:30],
        np.s_[11:30, 8],
        np.s_[50, 5:60],
        (40, 40),
    )
    segments, probability = np.zeros((64, 64), np.uint8), torch.zeros(64, 64, dtype=torch.uint8)
    segments[outline], probability[branch], probability[device] = 1, 200, 250
    example = create_example(np.zeros((64, 64)), {}, segment_labels=segments)
    example = model_labels.complete_arcade_labels(example, probability, 0.5)
    target, weight = example.planes[Channel.VESSEL], example.planes[-1]
    assert example.weights[Channel.VESSEL] == 1
    assert (target[outline] == 255).all()
    assert (target[branch] == 200).all()
    assert not weight[device].any()
    assert 0 < weight[background] == weight[branch].max() < weight[outline].min()
