"""What is shipped: the study inside the wheel, and one set of pins."""

import runpy
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dynrisk.study.template import PARTS, copy_study

ROOT = Path(__file__).parents[2]


def build(kind, source, folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", kind, "--directory", folder]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    return next(folder.iterdir())


def study_in(folder):
    paths = [path for name in PARTS for path in [folder / name, *(folder / name).rglob("*")]]
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.is_file() and path.suffix != ".pyc"}


def test_a_wheel_built_from_the_source_archive_writes_the_whole_study(tmp_path):
    with tarfile.open(build("sdist", ROOT, tmp_path / "sdist")) as archive:
        archive.extractall(tmp_path / "source", filter="data")
    with zipfile.ZipFile(build("wheel", next((tmp_path / "source").iterdir()), tmp_path / "wheel")) as wheel:
        wheel.extractall(tmp_path / "installed")
    package = tmp_path / "installed/dynrisk/study"
    runpy.run_path(package / "template/__init__.py")["copy_study"](tmp_path / "from wheel")
    copy_study(tmp_path / "from checkout")
    assert study_in(tmp_path / "from wheel") == study_in(tmp_path / "from checkout") == study_in(ROOT)
    assert (package / "report.html").is_file()


def test_nothing_that_is_shipped_is_a_link():
    """A zip of the repository, or a checkout on Windows, turns links into files of text."""
    paths = [path for name in ("src", *PARTS) for path in [ROOT / name, *(ROOT / name).rglob("*")]]
    assert not [path for path in paths if path.is_symlink()]


def versions(lines):
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    return {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in pins}


def test_both_environments_have_the_same_pins_and_satisfy_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    venv = versions((ROOT / "envs/requirements.txt").read_text().splitlines())
    conda = versions(yaml.safe_load((ROOT / "envs/environment.yaml").read_text())["dependencies"][-1]["pip"])
    assert conda.items() <= venv.items()
    for pins, needs in (conda, project["dependencies"] + extras["study"]), (venv, extras["dev"]):
        for need in map(Requirement, needs):
            name = canonicalize_name(need.name)
            assert name in pins and pins[name] in need.specifier, f"{need}: run envs/update"
