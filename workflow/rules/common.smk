# The checked configuration, and what the stages share.

from snakemake.exceptions import WorkflowError

from dynrisk.errors import InputError
from dynrisk.study.chapters import chapter, chapter_files, cohort_chapter
from dynrisk.study.config import checked
from dynrisk.study.items import summaries
from dynrisk.study.workflow import ENGINE, PRESENTATION, SUMMARIES, code, growing, pick

try:
    settings = checked(config)
except InputError as error:
    raise WorkflowError(str(error)) from None

RESULTS = settings["results"].rstrip("/")
LOGS = f"{RESULTS}/logs"
BENCHMARKS = f"{RESULTS}/benchmarks"
CONDA = "../../envs/environment.yaml"
CHAPTERS = {}  # each stage adds its parts of the report


wildcard_constraints:
    cohort=r"\w+",
    model=r"\w+",
    truth=r"\w+",


def megabytes(need):
    return growing(need * settings["resource_factors"]["memory"])


def minutes(need):
    return growing(need * settings["resource_factors"]["time"])


def presented(items, kind, folder, category, subcategory=None):
    """The files of a stage's tables or figures, with one of each marked for `snakemake --report`."""
    files = []
    for item in (item for item in items if item.kind == kind):
        shown, *others = (f"{folder}/{path}" for path in item.paths)
        labels = {"kind": kind, "title": item.title, "source": item.number or "-"}
        files += [report(shown, category=category, subcategory=subcategory, labels=labels), *others]
    return files


def trial_cohort(wildcards):
    return COHORTS[TRUTHS[wildcards.truth]["cohort"]]


def trial_formulas(wildcards):
    """Those of the truth's cohort, but for what the trial gets wrong on purpose."""
    wrong = pick(TRUTHS[wildcards.truth]["fitted"], "marker", "random", "hazard")
    return pick(trial_cohort(wildcards), "marker", "random", "hazard", "covariance") | wrong


def trial_models(wildcards):
    return TRUTHS[wildcards.truth]["fitted"].get("models", settings["trial"]["models"])


def trial_posteriors(wildcards):
    """Only the model average needs them."""
    models = trial_models(wildcards) if TRUTHS[wildcards.truth]["average"] else []
    return expand(rules.trial_fit.output, truth=wildcards.truth, model=models)


def trial_world(wildcards):
    """What a truth is made of: its cohort, and the saved posterior unless it is the stand-in's own model."""
    truth = TRUTHS[wildcards.truth]
    saved = expand(rules.thesis_fit.output, cohort=truth["cohort"], model=truth.get("model", []))
    makers = code("simulation/cohorts.py", "simulation/draws.py", "study/thesis/stand_in.py", "study/trial/worlds.py")
    return {"cohort": cohort_inputs(trial_cohort(wildcards)) + makers, "saved": saved}
