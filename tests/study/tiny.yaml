# The smallest study that has every stage. It is merged into config.yaml, and tiny.py writes its cohort's files.
results: out/tiny
replicates: 2
trial_patients: 20
use_cohorts: [mine]

cohorts:
  mine:
    title: '=1+1 <script>alert(1)</script> $\oops{ 50% a_b | [x](y) & Łódź'
    visits: visits.csv
    subjects: patients.csv
    columns:
      id: patient
      time: years
      event_time: follow_up
      status: outcome
      censored: alive
      events: {'@SUM(1) <img src=x> $\oops$': died, '_moved | #1 }': moved}
    unit: $\oops$ <b>years
    marker: log(crp) ~ years + ward
    random: ~ 1
    hazard: ~ ward
    times: [0, 2]
    max_wait: 1
    labels: {crp: '=1+1 <i>CRP $\oops$ (mg/l)'}
    validation: {folds: 2, landmarks: [1], horizons: [2], association: [value], average: []}
    panel:
      folds: 2
      landmarks: [1]
      horizons: [2]
      models:
        Logged: log(crp) ~ years
        '=1+1 <u>$\oops$': [{formula: sqrt(crp) ~ years, name: root}]

thesis:
  use_models: [M1, M4]
  sampler: {chains: 2, draws: 1000}
  nested: {runs: 2, outer: 5, inner: 5}

simulation:
  use_scenarios: [well_specified]
  batch_size: 1
  protocol: {subjects: 300, validation_subjects: 30, draws: 20, all_methods_in: [1, 2]}

trial:
  models: [M1]
  learning_cohorts: 1
  use_truths: [mine]
  truths:
    mine:
      cohort: mine
      model: M1
      learning: {gap: [0.6, 1.4], censoring: [3, 5]}
      design: {duration: 2, horizon: 1, threshold: 0.15, min_wait: 0.25}
      max_wait: 1
      reference: 0.5
      intervals: [0.5, 1]
      min_survivals: [0.8, 0.9]
      visit_costs: [0, 0.05]
      cost_min_survival: 0.8
      prices: [0.01]
      detection: {visits: 2}
