"""The information gain against the thesis's nested scheme at a large budget."""

from joint import examples, experiments

posterior = examples.model().sample(examples.cohort_from(examples.truth(), 120, seed=1), seed=1, progress=False)
for times in (2.0,), (1.5, 2.5):
    fast, slow, error = experiments.beside_nested(posterior, examples.patient([0], [0.8]), 1, times, 120_000, 300)
    print(f"visits at {times}: {fast:.4f}, nested {slow:.4f}, standard error {error:.4f}", flush=True)
