"""The study that `dynrisk init` writes. A wheel holds it in this folder, and a checkout at its root."""

import shutil
from pathlib import Path

PARTS = ("Snakefile", "config.yaml", "envs", "profiles", "workflow")
"""What pyproject.toml puts into the wheel."""


def copy_study(folder: Path) -> None:
    """Write the study into a folder, which is made if need be."""
    here = Path(__file__).parent
    source = here if (here / "Snakefile").is_file() else here.parents[3]
    folder.mkdir(parents=True, exist_ok=True)
    for name in PARTS:
        if (source / name).is_dir():
            shutil.copytree(source / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copyfile(source / name, folder / name)
