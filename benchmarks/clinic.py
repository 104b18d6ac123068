"""Seconds for `dynrisk clinic` as a whole process, and from an edit on the served page to its answer in Chromium.

./run python benchmarks/clinic.py [fit] [average] [page]
"""

import datetime
import re
import resource
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

import dynrisk as dr
from dynrisk.clinic.demo import Demonstration, demonstration

SETTINGS = "--horizon 1 --min-survival 0.9 --max-wait 1"
EDIT = """async (field, value) => {
    const start = performance.now();
    field.value = value;
    field.dispatchEvent(new Event("input", {bubbles: true}));
    while (document.querySelector("[aria-busy=true]")) await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""


def write_list(demo: Demonstration, patients: int, faulty: float, folder: Path) -> None:
    """Copies of the demonstration's forty patients, each with its own values and its own time since inclusion."""
    rng, copies = np.random.default_rng(1), range(patients // len(demo.patients))
    results = pd.concat(demo.results.assign(id=demo.results.id + 1000 * k) for k in copies)
    listed = pd.concat(demo.patients.assign(id=demo.patients.id + 1000 * k) for k in copies)
    listed["included"] -= pd.to_timedelta(rng.integers(0, 50, len(listed)), "D")
    values = (results.bilirubin * rng.lognormal(0, 0.1, len(results))).round(2).astype(object)
    spoilt = results.id.isin(listed.id.sample(frac=faulty, random_state=1)) & ~results.id.duplicated()
    demo._replace(results=results.assign(bilirubin=values.mask(spoilt, "haemolysed")), patients=listed).write(folder)


def time_command(model: str, output: str, folder: Path, repeats: int) -> str:
    line = f"dynrisk clinic {model}.dynrisk results.csv --subjects patients.csv {SETTINGS} --output {output}"
    wall, cpu = [], []
    for _ in range(repeats):
        start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(line.split(), cwd=folder, check=True, capture_output=True)
        wall.append(time.perf_counter() - start)
        cpu.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used)
    return f"{statistics.median(wall):.1f} s ({statistics.median(cpu):.1f} s of CPU)"


def sheets(demo: Demonstration, model: str, folder: Path) -> None:
    for patients, faulty, output in (40, 0, "html"), (40, 0, "xlsx"), (2000, 0, "html"), (2000, 0.05, "csv"):
        write_list(demo, patients, faulty, folder)
        seconds = time_command(model, f"sheet.{output}", folder, 3 if patients == 40 else 1)
        print(f"{model}, {patients} patients, {faulty:.0%} unreadable, {output}: {seconds}", flush=True)


def time_edits(page: Page, field: str, values: list[str]) -> str:
    seconds = [page.locator(field).evaluate(EDIT, value) for value in values]
    return f"median {statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s"


def edits() -> None:
    with subprocess.Popen(["dynrisk", "serve", "--port", "0", "--no-browser"], stdout=subprocess.PIPE) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline().decode())[0]
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.set_default_timeout(300_000)  # the first answer may compile the kernels
                page.goto(address)
                page.locator("[data-patient]").first.click()
                page.wait_for_selector("#patient svg")
                print("a further result:", time_edits(page, "[name='further:bilirubin']", list("23456")))
                page.locator("[name='further:bilirubin']").fill("")
                print(
                    "the horizon, for 40 patients and the open one:", time_edits(page, "[name=horizon]", list("23231"))
                )
        finally:
            server.send_signal(signal.SIGINT)


def main(parts: list[str], folder: Path) -> None:
    demo = demonstration(datetime.date.today())
    fit = demo.fit()
    if "fit" in parts:
        fit.save(folder / "fit.dynrisk")
        sheets(demo, "fit", folder)
    if "average" in parts:
        models = {"value": fit.model, "both": replace(fit.model, association=["value", "slope"])}
        average = dr.ModelAverage({name: model.sample(demo.cohort, seed=1) for name, model in models.items()})
        average.save(folder / "average.dynrisk")
        sheets(demo, "average", folder)
    if "page" in parts:
        edits()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or ["fit", "average", "page"], Path(scratch))
