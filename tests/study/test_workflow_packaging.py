"""What is shipped: the study inside the wheel, and one set of pins."""

import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def build(kind, source, folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", kind, "--directory", folder]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    return next(folder.iterdir())


def test_a_wheel_built_from_the_source_archive_holds_the_whole_study(tmp_path):
    with tarfile.open(build("sdist", ROOT, tmp_path / "sdist")) as archive:
        archive.extractall(tmp_path / "source", filter="data")
    with zipfile.ZipFile(build("wheel", next((tmp_path / "source").iterdir()), tmp_path / "wheel")) as wheel:
        study = [ROOT / "Snakefile", ROOT / "config.yaml"]
        study += [path for folder in ("envs", "profiles", "workflow") for path in (ROOT / folder).rglob("*.*")]
        for path in (path for path in study if path.suffix != ".pyc"):
            assert wheel.read(f"dynrisk/study/template/{path.relative_to(ROOT).as_posix()}") == path.read_bytes()
        assert "dynrisk/study/report.html" in wheel.namelist()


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
