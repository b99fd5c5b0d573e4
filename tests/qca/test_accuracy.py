import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, zoom

import napari_coronary as nc
from benchmarks import cadica
from benchmarks.segments import sample_segments
from benchmarks.stenosis import get_percent, try_measure
from benchmarks.tubes import KINDS, SPACING, simulate_tube
from napari_coronary.qca.frame import QcaFrame
from napari_coronary.qca.lesions import find_lesions
from napari_coronary.qca.measurement import measure_centerline


def measure_tube(tube, spacing=SPACING):
    return nc.measure(tube.image, tube.start, tube.end, spacing=spacing)


def project_straight_tube(fraction, noise):
    """A tube from a direct formula, whose gray value is linear in thickness."""
    rows, cols = np.indices((61, 400))
    radius = 8 * (1 - fraction * np.exp(-0.5 * ((cols - 190) / 12) ** 2))
    chords = 2 * np.sqrt(np.maximum(radius**2 - (rows - 30.3) ** 2, 0))
    return np.random.default_rng(0).normal(160 - 3 * gaussian_filter(chords, 0.8), noise)


@pytest.mark.parametrize("kind", KINDS)
def test_simulated_tubes_are_measured_to_a_fraction_of_a_pixel(kind):
    tubes = [simulate_tube(seed, kind) for seed in range(1000, 1024 if kind == "plain" else 1010)]
    pairs = [(measure_tube(tube), tube) for tube in tubes]
    limits = {"minimal_diameter": (0.03 if kind == "plain" else 0.04, 0.045)}
    other_limits = {"percent_stenosis": (2, 2.5), "lesion_length": (0.5, 1)}
    for name, (max_bias, max_sd) in (limits | other_limits).items():
        errors = [getattr(result, name) - getattr(tube, name) for result, tube in pairs]
        assert abs(np.mean(errors)) <= max_bias, name
        assert np.std(errors) <= max_sd, name


@pytest.mark.parametrize("kind", ["side branch", "crossing vessel"])
@pytest.mark.parametrize("seed", range(3))
def test_junction_is_neither_a_widening_nor_a_stenosis(kind, seed):
    result = measure_tube(simulate_tube(3000 + seed, kind, narrowing=0))
    assert result.percent_stenosis < 8
    assert result.lesion_length == 0
    assert (result.profile.diameter < 1.07 * result.profile.reference).all()


@pytest.mark.parametrize("noise", [0, 2])
def test_tube_whose_gray_value_is_linear_in_thickness(noise):
    result = nc.measure(project_straight_tube(0.5, noise), (31, 80), (29, 300))
    assert result.minimal_diameter == pytest.approx(8, abs=0.3)
    assert result.reference_diameter == pytest.approx(16, abs=0.5)
    assert result.lesion_length == pytest.approx(24 * np.sqrt(2 * np.log(5)), abs=2)
    assert result.narrowest_point[0] == pytest.approx(30.3, abs=0.2)
    assert result.narrowest_point[1] == pytest.approx(190, abs=3)


def test_profile_along_an_offset_centerline():
    centerline = np.column_stack([np.full(300, 33), np.arange(50, 350)])
    profile = measure_centerline(QcaFrame(project_straight_tube(0.7, 2)), centerline)
    (lesion,) = find_lesions(profile)
    assert lesion.percent_stenosis == pytest.approx(70, abs=4)
    np.testing.assert_allclose(profile.centerline[20:-20, 0], 30.3, atol=0.7)


@pytest.mark.parametrize("spacing", [(0.15, 0.25), (0.3, 0.15)])
def test_anisotropic_pixels(spacing):
    tube = simulate_tube(1003, spacing=spacing)
    result = measure_tube(tube, spacing)
    assert result.minimal_diameter == pytest.approx(tube.minimal_diameter, abs=0.1)
    assert result.reference_diameter == pytest.approx(tube.reference_diameter, abs=0.1)


def test_finer_matrix_gives_the_same_millimeters():
    tube = simulate_tube(1001)
    fine = zoom(tube.image.astype(float), 3, grid_mode=True, mode="nearest")
    result = nc.measure(fine, 3 * tube.start + 1, 3 * tube.end + 1, spacing=SPACING / 3)
    assert result.minimal_diameter == pytest.approx(tube.minimal_diameter, abs=0.1)
    assert result.percent_stenosis == pytest.approx(tube.percent_stenosis, abs=3)


@pytest.mark.parametrize("lesion", [{"gap": 3}, {"gap": 10}])
def test_total_occlusion_raises(lesion):
    with pytest.raises(nc.OcclusionError):
        measure_tube(simulate_tube(4001, **lesion))


def test_lumen_that_closes_at_a_single_point_reads_over_90_percent():
    tube = simulate_tube(4001, narrowing=1)
    assert try_measure(tube.image, tube.start, tube.end).percent_stenosis > 90


def test_real_widths_agree_with_the_masks_and_with_the_flipped_frame(data):
    differences, flip_changes = [], []
    for segment in sample_segments(data / "ica_nj" / "train", stride=40):
        points = segment.axis[[0, -1]]
        result = nc.measure(segment.image, *points)
        flipped = nc.measure(segment.image[::-1], *(points * (-1, 1) + (511, 0)))
        flip_changes.append(abs(flipped.percent_stenosis - result.percent_stenosis))
        assert flip_changes[-1] < 8 or (result.flags and flipped.flags)
        differences.append(result.profile.diameter.median() - np.median(segment.compute_widths()))
    assert np.median(np.abs(differences)) < 2
    assert np.median(flip_changes) < 1
    assert np.count_nonzero(np.greater_equal(flip_changes, 8)) <= 1


@pytest.mark.parametrize("end", [(330, 330), (250, 400)])
def test_point_on_real_background_is_refused(data, end):
    image = nc.read(data / "dicom" / "0002.DCM").frame(50)
    assert try_measure(image, (290, 100), end) is None


def test_measurements_separate_visual_grades_and_references_are_monotonic(data):
    table = cadica.read_lesions(data / "cadica")[::6]
    results = [try_measure(cadica.read_image(r.path), r.start, r.end) for r in table.itertuples()]
    is_significant = np.array([get_percent(result) for result in results]) >= 50
    assert is_significant[table.is_severe].mean() >= 0.6
    assert is_significant[~table.is_severe].mean() <= 0.1
    for profile in (result.diameter_profile for result in results if result):
        assert np.diff(profile.reference[:: -1 if profile.is_reversed else 1]).max() < 1e-9


def test_pixels_outside_the_anatomy_do_not_change_a_real_measurement(data):
    row = cadica.read_lesions(data / "cadica").query("frame == 'p39_v3_00025'").iloc[0]
    image = cadica.read_image(row.path).astype(np.uint16)
    expected = nc.measure(image, row.start, row.end).percent_stenosis
    with_text = image.copy()
    with_text[20:34, 20:120:3] = 65535
    padded = np.pad(image, 60, constant_values=4095)
    for variant, offset in ((with_text, 0), (padded, 60), (255 - image, 0)):
        result = nc.measure(variant, row.start + offset, row.end + offset)
        assert result.percent_stenosis == pytest.approx(expected, abs=2)
