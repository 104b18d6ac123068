"""A small trial with known parameters, for the examples in docstrings."""

from dynrisk.cohort.cohort import Cohort
from dynrisk.joint.model import JointModel
from dynrisk.joint.truth import Truth
from dynrisk.simulation.cohorts import simulate


def example() -> tuple[Truth, Cohort]:
    """The model, in which a drug slows a marker's rise and also lowers the hazard itself; and 400 patients from it."""
    truth = JointModel("y ~ time + time:drug", "~ 1", hazard="~ drug").with_parameters(
        marker={"Intercept": 0, "time": 0.3, "time:drug": -0.2},
        sigma=0.4,
        covariance=[[1]],
        hazard={"death": {"drug": -0.3}},
        association={"death": {"value": 0.8}},
        baseline={"death": -3},
        follow_up=6,
    )
    return truth, simulate(truth, 400, visits=range(6), covariates={"drug": [0, 1] * 200}, seed=1)
