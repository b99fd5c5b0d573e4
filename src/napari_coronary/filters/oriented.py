"""The maximum response of a kernel over all its angles, computed with few transforms.

- Only the basis of `filters.basis` is convolved with the image. Each angle is a linear
  combination of those responses.
- Reflecting a kernel negates only its odd part, so the larger of the two responses is
  even + |odd|, and half of the angles suffice.
- Each part is separable into sines and cosines, so every transform is real and runs along rows,
  where OpenCV is three times faster than SciPy.
- A wide kernel passes only low frequencies, so the others need no transform.

Spectra are in OpenCV's packed layout: the constant, then each frequency's real and imaginary part.
"""

import math
import threading
from dataclasses import dataclass
from itertools import product
from typing import Self

import cv2
import numpy as np
from cachetools import LRUCache, cached

from napari_coronary.core.types import Array, FloatArray
from napari_coronary.filters.basis import KernelFamily, compute_basis, compute_interpolation_matrix

_MAX_TILE_SIDE = 640
# The responses of this many pixels at every angle fit in the CPU cache.
_STRIP_PIXELS = 4096
_PLAN_CACHE_BYTES = 64 * 2**20
_FORWARD = cv2.DFT_ROWS | cv2.DFT_SCALE
_INVERSE = cv2.DFT_ROWS | cv2.DFT_INVERSE | cv2.DFT_REAL_OUTPUT


def compute_max_response(image: FloatArray, kernels: KernelFamily) -> FloatArray:
    """Filter an image with mirrored borders, and take the maximum over angles at each pixel.

    Parameters
    ----------
    image : (row, col) float32 array
    kernels : KernelFamily

    Returns
    -------
    (scale, row, col) float32 array
    """
    margin = kernels.padding
    rows, cols = (_Tiling.from_size(size, margin) for size in image.shape)
    plan = create_plan(kernels, rows.length, cols.length)
    padded: Array = cv2.copyMakeBorder(image, *rows.padding, *cols.padding, cv2.BORDER_REFLECT)
    # Every kernel sums to zero, and float32 is more precise without the mean.
    padded -= image.mean()
    result = np.empty((plan.scale_count, *image.shape), np.float32)
    for top, left in product(rows.starts, cols.starts):
        tile = padded[top : top + rows.length, left : left + cols.length]
        plan.filter_tile(tile, result[:, top : top + rows.step, left : left + cols.step])
    return result


@dataclass(frozen=True)
class _Tiling:
    """The partition of one axis into tiles of `step` pixels, each padded to a fast `length`."""

    starts: range
    step: int
    length: int
    padding: tuple[int, int]

    @classmethod
    def from_size(cls, size: int, margin: int) -> Self:
        tile_count = math.ceil(size / max(_MAX_TILE_SIDE, 2 * margin))
        step = math.ceil(size / tile_count)
        length = _find_fast_length(step + 2 * margin)
        end_padding = (tile_count - 1) * step + length - margin - size
        return cls(range(0, size, step), step, length, (margin, end_padding))


class _Plan:
    """The basis of one `KernelFamily`, with the factors of its transfer functions for one shape.

    A transfer function is expanded each time that it is used. That costs about as much as reading
    it from memory, and far less than writing it there on a first call.
    """

    def __init__(self, kernels: KernelFamily, row_count: int, col_count: int) -> None:
        parts = compute_basis(kernels)
        self.scale_count, self._margin = len(parts[0].coefficients), kernels.padding
        self._even, self._odd = (np.vstack(list(part.coefficients)) for part in parts)
        col_axis, row_axis = (
            _list_packed_frequencies(length, kernels.bandwidth) for length in (col_count, row_count)
        )
        self._band_shape = len(col_axis), len(row_axis)
        # The real and imaginary part of a col frequency share one row of a transfer function.
        self._factors = [
            (
                compute_interpolation_matrix(kernels, np.unique(col_axis), is_odd),
                part.samples.mT @ compute_interpolation_matrix(kernels, row_axis, is_odd).T,
            )
            for part, is_odd in zip(parts, (False, True), strict=True)
        ]
        self.nbytes = sum(left.nbytes + right.nbytes for left, right in self._factors)

    def filter_tile(self, tile: Array, out: FloatArray) -> None:
        """Write the (scale, row, col) maximum responses inside the margin of `tile` to `out`."""
        (_, height, width), length = out.shape, tile.shape[1]
        rows, cols = (slice(self._margin, self._margin + size) for size in (height, width))
        row_spectra, even_count = self._filter_columns(tile, rows), self._even.shape[1]
        strip_height = max(1, _STRIP_PIXELS // length)
        packed, lines = np.zeros((2, strip_height, len(row_spectra), length), np.float32)
        even, odd = np.empty((2, strip_height, len(self._even), width), np.float32)
        for top in range(0, height, strip_height):
            strip = row_spectra[:, top : top + strip_height].swapaxes(0, 1)
            packed[: len(strip), :, : strip.shape[2]] = strip
            cv2.dft(packed.reshape(-1, length), lines.reshape(-1, length), _INVERSE)
            np.matmul(self._even, lines[:, :even_count, cols], out=even)
            np.matmul(self._odd, lines[:, even_count:, cols], out=odd)
            even += np.abs(odd, out=odd)
            by_angle = even.reshape(strip_height, self.scale_count, -1, width)[: len(strip)]
            by_angle.max(axis=2, out=out[:, top : top + strip_height].swapaxes(0, 1))

    def _filter_columns(self, tile: Array, rows: slice) -> FloatArray:
        """Return the (component, row, col frequency) spectra of `rows` of the basis responses."""
        band_width, band_height = self._band_shape
        row_spectra = cv2.transpose(cv2.dft(tile, flags=_FORWARD)[:, :band_width])
        spectrum = cv2.dft(row_spectra, flags=_FORWARD)[:, :band_height]
        quadrature = _shift_phase(_shift_phase(spectrum).T).T
        columns = np.empty((band_width, len(tile)), np.float32)
        # One row before the constant makes every frequency a pair of rows.
        pair_count = band_width // 2 + 1
        pairs = np.zeros((pair_count, 2, len(tile)), np.float32)
        packed = pairs.reshape(-1, len(tile))[1 : band_width + 1]
        component_count = self._even.shape[1] + self._odd.shape[1]
        result = np.empty((component_count, rows.stop - rows.start, band_width), np.float32)
        outputs = iter(result)
        for source, (left, rights) in zip((spectrum, quadrature), self._factors, strict=True):
            source_pairs = np.zeros((pair_count, 2, band_height), np.float32)
            source_pairs.reshape(-1, band_height)[1 : band_width + 1] = source
            for right in rights:
                np.multiply((left @ right)[:, None], source_pairs, out=pairs[..., :band_height])
                cv2.transpose(cv2.dft(packed, columns, _INVERSE)[:, rows], next(outputs))
        return result


@cached(
    LRUCache(_PLAN_CACHE_BYTES, getsizeof=lambda plan: plan.nbytes),
    condition=threading.Condition(),
)
def create_plan(kernels: KernelFamily, row_count: int, col_count: int) -> _Plan:
    """Return the cached plan that filters tiles of `row_count` × `col_count` by `kernels`."""
    return _Plan(kernels, row_count, col_count)


def _find_fast_length(min_length: int) -> int:
    """Return the smallest length of at least `min_length` that OpenCV transforms quickly."""
    return min(unit * cv2.getOptimalDFTSize(math.ceil(min_length / unit)) for unit in (8, 16 * 7))


def _list_packed_frequencies(length: int, bandwidth: float) -> Array:
    """Return the frequency of each element of a packed spectrum, up to `bandwidth`."""
    count = min(length, 2 * math.ceil(length * bandwidth / (2 * np.pi)) + 1)
    return (np.arange(count) + 1) // 2 * (2 * np.pi / length)


def _shift_phase(packed: Array) -> Array:
    """Shift the phase of every frequency along the first axis of a packed spectrum by π/2."""
    shifted = np.zeros_like(packed)
    shifted[1:-1:2], shifted[2::2] = -packed[2::2], packed[1:-1:2]
    return shifted
