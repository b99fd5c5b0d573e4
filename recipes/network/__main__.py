"""Command line of the recipe."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from napari_coronary.models.anatomy import AnatomyNetwork
from napari_coronary.models.bundled import load_bundled, write_bundled
from napari_coronary.models.model import Model
from napari_coronary.models.network import THRESHOLD
from napari_coronary.models.resolution import Resolution
from napari_coronary.preprocessing.normalization import compute_image_hash
from napari_coronary.training.network.graphs import export_graph, load_network
from recipes.network import datasets
from recipes.network.anatomy import train_anatomy_network
from recipes.network.bundling import build_vessel_detector
from recipes.network.vessels import train_student, train_teacher

# ICA_NJ states no spacing; this one follows from the width of its catheters.
RESOLUTION = Resolution(spacing=0.21, frame_size=512)


def hash_images(paths):
    return {compute_image_hash(datasets.read_image(path)) for path in paths}


def train_networks(
    data_directory: Annotated[Path, typer.Argument(help="Holds arcade_train, ica_nj and dca1.")],
    checkpoint_directory: Annotated[Path, typer.Argument(help="A rerun resumes from here.")],
    teacher_steps: Annotated[int, typer.Option(help="Of network-dca1.")] = 0,
    vessel_steps: Annotated[int, typer.Option(help="Of the default network.")] = 14_000,
    refinement_steps: Annotated[int, typer.Option(help="Of its second phase.")] = 4000,
    anatomy_steps: Annotated[int, typer.Option(help="Of the anatomy network.")] = 2250,
):
    """Train the networks, on a GPU if there is one, and bundle them. 0 steps keeps one as it is."""
    checkpoint_directory.mkdir(parents=True, exist_ok=True)
    training, validation = datasets.list_images(data_directory)
    teacher = load_bundled("network-dca1")

    def write_model(name, detector, step_count):
        hashes = tuple(sorted({*teacher.training_images, *hash_images(chain(*training.values()))}))
        sources = ["arcade_train", "ica_nj/train", "dca1/train"]
        provenance = {"method": "U-Net", "data": sources, "steps": step_count, "seed": 0}
        write_bundled(Model(name, detector, THRESHOLD, RESOLUTION, hashes, provenance))

    if teacher_steps:
        network = train_teacher(training, teacher_steps, checkpoint_directory / "teacher.pt")
        teacher = replace(
            teacher,
            detector=replace(teacher.detector, network=export_graph(network)),
            training_images=tuple(sorted(hash_images(training["ica_nj"] + training["dca1"]))),
            provenance=teacher.provenance | {"steps": teacher_steps},
        )
        write_bundled(teacher)
    if vessel_steps:
        step_counts = vessel_steps, refinement_steps
        network = train_student(teacher.detector, training, step_counts, checkpoint_directory)
        detector = build_vessel_detector(network, training, validation)
        write_model("network", detector, sum(step_counts))
    if anatomy_steps:
        base = load_network(teacher.detector.network, teacher.detector.architecture)
        path = checkpoint_directory / "anatomy.pt"
        network = train_anatomy_network(base, training, anatomy_steps, path)
        write_model("anatomy", AnatomyNetwork(export_graph(network)), anatomy_steps)


if __name__ == "__main__":
    typer.run(train_networks)
