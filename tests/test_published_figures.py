"""The bundled models reach their documented figures on images that they were not trained on."""

import numpy as np

import napari_coronary as nc
from napari_coronary.datasets.cases import load_cases


def test_perceptron_reaches_the_2019_figures(data):
    result = nc.evaluate(data / "dca1/test", "mlp")
    assert result.az >= 0.9775
    assert result.dice >= 0.6857


def test_gabor_filter_reaches_the_2016_figures(data):
    result = nc.evaluate(data / "dca1/test", "gabor")
    assert result.az >= 0.9583
    assert result.accuracy >= 0.944


def test_dca1_network_reaches_the_best_published_dice(data):
    dataset = load_cases(data / "dca1/test") + load_cases(data / "dca1/extra")
    result = nc.evaluate(dataset, "network-dca1")
    assert result.mean_dice >= 0.813
    assert result.az >= 0.993


def test_default_network_dice_on_unseen_patients(data):
    assert nc.evaluate(data / "ica_nj/test").mean_dice >= 0.87


def test_default_network_dice_at_an_unseen_hospital(data):
    assert nc.evaluate(data / "xcad").mean_dice >= 0.785


def test_default_network_sensitivity_on_named_segments(data):
    result = nc.evaluate(data / "arcade")
    assert result.mean_dice >= 0.66
    assert result.per_image["sensitivity"].mean() >= 0.925


def test_default_network_leaves_a_balloon_run_unmarked(data):
    masks = np.asarray(nc.segment(data / "dicom/0003.DCM").mask)
    assert masks.mean(axis=(1, 2)).max() < 0.002


def test_baseline_dice_is_within_tolerance_of_published(data):
    comparison = nc.compare(data / "dca1/test")
    assert comparison.detectors["az"].min() >= 0.85
    assert comparison.pipelines.eval("published_dice - dice").max() <= 0.05
