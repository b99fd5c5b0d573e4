"""The overhead of reading and saving a cine, and the peak memory of a batch (Linux)."""

import os
import shutil
import tempfile
from collections import deque
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset, uid

from benchmarks.timing import CORONARY, measure_peak_megabytes, measure_seconds
from napari_coronary.api.batch import segment_files
from napari_coronary.core.parallel import parallel_map
from napari_coronary.inference.predictor import Predictor
from napari_coronary.io.angiogram import Angiogram
from napari_coronary.io.reading import read

REPEAT_COUNT = 7
MEMORY_SIDE = 300


def create_frames(count, side):
    """Return `count` frames of a moving vessel on noise, with a period of ten frames."""
    rows, cols = np.mgrid[:side, :side]
    generator, cycle = np.random.default_rng(0), []
    for phase in np.arange(10) * np.pi / 5:
        distance = rows - side / 2 - side / 5 * np.sin(6 * cols / side + phase / 8)
        depth = np.sqrt(np.clip(1 - (distance * 60 / side) ** 2, 0, 1))
        cycle.append(generator.normal(150 - 50 * depth, 4).astype(np.uint8))
    return [cycle[index % len(cycle)] for index in range(count)]


def write_cine(path, count, side):
    header = Dataset()
    header.SOPClassUID = uid.XRayAngiographicImageStorage
    header.set_pixel_data(np.stack(create_frames(count, side)), "MONOCHROME2", 8)
    header.save_as(path, enforce_file_format=True)
    return path


def write_stills(directory, count, side):
    directory.mkdir()
    for index, frame in enumerate(create_frames(count, side)):
        Image.fromarray(frame).save(directory / f"{index}.pgm")
    return directory


def measure_overhead(path, output):
    """Return the frame count, and the least seconds of bare inference and of `segment_files`."""
    cine = read(path)
    predictor = Predictor(Angiogram(np.stack(list(cine.frames())), cine.calibration))

    def predict_frame(index):
        return predictor.model.predict_frame(predictor.prepare_frame(index))

    def predict_frames():
        deque(parallel_map(predict_frame, range(cine.frame_count)), maxlen=0)

    inference, batch = [], []
    for _ in range(REPEAT_COUNT):
        inference.append(measure_seconds(predict_frames))
        batch.append(measure_seconds(lambda: segment_files(path, output)))
        shutil.rmtree(output)
    return cine.frame_count, min(inference), min(batch)


def measure_peak_memory(path, output):
    megabytes = measure_peak_megabytes(CORONARY, "segment", path, "-o", output)
    shutil.rmtree(output)
    return megabytes


def main():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        cines = {"synthetic, uncompressed": write_cine(directory / "run.dcm", 40, 512)}
        if data := os.environ.get("CORONARY_DATA"):
            cines["0002.DCM, JPEG baseline"] = Path(data, "dicom", "0002.DCM")
        print("| 512² DICOM cine | Frames | Bare inference, s | File to saved masks, s | Ratio |")
        print("|---|--:|--:|--:|--:|")
        for title, path in cines.items():
            count, inference, batch = measure_overhead(path, directory / "out")
            print(
                f"| {title} | {count} | {inference:.2f} | {batch:.2f} | {batch / inference:.2f} |"
            )

        print(f"\n| Peak memory of `coronary segment` at {MEMORY_SIDE}², MB | 100 | 1,000 |")
        print("|---|--:|--:|")
        for title, write in (("frames", write_cine), ("files", write_stills)):
            inputs = (write(directory / f"{title}{n}", n, MEMORY_SIDE) for n in (100, 1000))
            small, large = (measure_peak_memory(path, directory / "out") for path in inputs)
            print(f"| {title} | {small:.0f} | {large:.0f} |")


if __name__ == "__main__":
    main()
