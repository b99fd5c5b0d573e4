"""Tune the bundled 2016 filter: `python -m recipes.gabor DATA`, where DATA holds `dca1/train`."""

from dataclasses import replace
from pathlib import Path

import typer

import napari_coronary as nc
from napari_coronary.models.bundled import write_bundled


def main(data: Path, seed: int = 0):
    model = nc.tune(data / "dca1/train", seed=seed).model
    provenance = {**model.provenance, "data": ["dca1/train"]}
    write_bundled(replace(model, name="gabor", provenance=provenance))


if __name__ == "__main__":
    typer.run(main)
