"""What Snakemake plans after each kind of change. The finished run is made of empty files; .ci/ has real runs."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from study.tiny import write_study

import dynrisk
from dynrisk.runtime import available_cores
from dynrisk.study.workflow import code

RESULTS = "out/tiny"
FIGURES = {
    "thesis_figures cohort=mine",
    "validation_figures cohort=mine",
    "panel_figures cohort=mine",
    "simulation_figures",
    "trial_figures",
}


class Study:
    """The tiny study, run on a copy of the library that a test may edit."""

    def __init__(self, folder):
        self.folder, self.library = folder / "study", folder / "library" / "dynrisk"
        write_study(self.folder)
        shutil.copytree(Path(dynrisk.__file__).parent, self.library, ignore=shutil.ignore_patterns("template"))

    def snakemake(self, *arguments, status=0):
        command = [sys.executable, "-m", "snakemake", *arguments, "--configfile", "tiny.yaml"]
        environment = {k: v for k, v in os.environ.items() if k != "SNAKEMAKE_PROFILE"}
        environment["PYTHONPATH"] = str(self.library.parent)
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def planned(self, *arguments):
        """The jobs of a dry run, each as its rule and wildcards."""
        jobs = re.findall(r"^Job \d+: (\w+) (.*)$", self.snakemake(*arguments, "--dry-run"), re.MULTILINE)
        return {f"{rule} {','.join(sorted(wildcards.split(',')))}".strip() for rule, wildcards in jobs} - {"all"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("workflow"))
    for name in re.findall(rf"^{RESULTS}/\S+", study.snakemake("--summary"), re.MULTILINE):
        (study.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (study.folder / name).touch()
    study.snakemake("--touch", "--forceall")
    return study


@contextmanager
def edited(path):
    text, before = path.read_bytes(), path.stat()
    path.write_bytes(text + b"\n")
    try:
        yield
    finally:
        path.write_bytes(text)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def rules(jobs):
    return Counter(job.split()[0] for job in jobs)


def test_a_second_run_has_nothing_to_do_even_with_larger_requests(study):
    assert "Nothing to be done" in study.snakemake("--dry-run")
    assert study.planned("--config", "resource_factors={memory: 4}") == {"report"}  # which prints the configuration


def test_an_edit_to_a_plot_only_redraws(study):
    with edited(study.library / "plots/style.py"):
        found = study.planned()
    assert found == FIGURES | {job.replace("_figures", "_tables") for job in FIGURES} | {"report"}  # tables use labels


def test_a_rule_depends_on_all_the_code_that_python_loads_for_it():
    script = (
        "import sys, dynrisk.study.validation.folds; print(*(getattr(m, '__file__', '') for m in sys.modules.values()))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    library = {
        path for path in loaded if path.startswith(str(Path(dynrisk.__file__).parent)) and "__init__" not in path
    }
    assert len(library) > 50 and library <= set(code("study/validation/folds.py"))


def test_a_deleted_figure_is_drawn_again(study, tmp_path):
    figure = next((study.folder / RESULTS / "simulation/figures").glob("*.png"))
    shutil.move(figure, tmp_path / "kept")
    try:
        assert study.planned() == {"simulation_figures", "report"}
    finally:
        shutil.move(tmp_path / "kept", figure)


def test_an_edit_to_the_likelihood_refits_every_model(study):
    with edited(study.library / "kernels/likelihood.py"):
        found = rules(study.planned())
    assert [found[rule] for rule in ("thesis_fit", "simulation_batch", "validation_folds", "trial_fit")] == [2, 2, 1, 1]


def test_an_edit_to_the_information_kernel_only_plans_again(study):
    with edited(study.library / "kernels/information.py"):
        found = set(rules(study.planned()))
    computed = {rule for rule in found if not rule.endswith(("_tables", "_figures"))}  # plots import the planner
    assert computed == {"thesis_plan", "trial_follow", "trial_summarise", "report"}


def test_a_change_to_one_model_refits_that_model_alone(study):
    after = {f"thesis_{step} cohort=mine" for step in ("compare", "plan", "check", "tables", "figures")}
    found = study.planned("--config", "thesis={models: {M4: [slope, area]}}")
    assert found == {"thesis_fit cohort=mine,model=M4", "report"} | after


def test_new_data_leave_the_simulation_alone(study):
    with edited(study.folder / "visits.csv"):
        found = rules(study.planned())
    assert {"thesis_fit", "validation_folds", "trial_fit"} <= set(found)
    assert not [rule for rule in found if rule.startswith("simulation")]


def test_more_replicates_reuse_the_finished_batches(study):
    after = {"simulation_summarise", "simulation_tables", "simulation_figures", "report"}
    new = "simulation_batch first=3,last=3,scenario=well_specified"
    assert study.planned("--config", "replicates=3") == {new} | after


@pytest.mark.parametrize(
    ("target", "also"),
    [("thesis", []), ("simulation", []), ("validation", []), ("panel", []), ("trial", ["thesis_fit"])],
)
def test_a_named_target_runs_its_stage_in_a_new_results_folder(study, target, also):
    found = set(rules(study.planned(target, "--config", "results=elsewhere")))
    assert {f"{target}_tables", f"{target}_figures"} <= found
    assert {rule for rule in found if not rule.startswith(target)} == set(also)


def test_validation_with_no_association_waits_for_the_comparison_of_models(study):
    found = rules(study.planned("validation", "--config", "results=elsewhere", "use_cohorts=[pbc]"))
    assert {rule for rule in found if not rule.startswith("validation")} == {"thesis_fit", "thesis_compare"}


def test_the_figures_target_makes_no_table(study):
    found = study.planned("figures", "--config", "results=elsewhere")
    assert found >= FIGURES
    assert not [job for job in found if "_tables" in job]


def test_a_misspelt_key_stops_the_run_before_any_job(study):
    output = study.snakemake("--config", "results=never", "replicate=3", status=1)
    assert "replicate: unknown key" in output
    assert "Traceback" not in output
    assert not (study.folder / "never").exists()


def test_a_failed_job_says_why_and_all_cores_are_the_default(study, monkeypatch):
    output = study.snakemake(
        "failed/thesis/mine/data/description.csv",
        "--config",
        "results=failed",
        "cohorts={mine: {columns: {status: outcom}}}",
        status=1,
    )
    assert re.search(r"^thesis_describe: \w+Error: .*outcom", output, re.MULTILINE)
    assert "Logfile failed/logs/thesis_describe/mine.log" in output
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert f"Provided cores: {available_cores()}" in output
