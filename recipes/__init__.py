"""The commands that remake the bundled models. Run one as `python -m recipes.NAME DATA`."""
