# The study. Every key is checked before any job starts; docs/configuration.md lists them all.
# Override one with `--config replicates=500`, or several with `--configfile mine.yaml`, which is merged into this file.

results: results  # the folder for all output
seed: 1
stages: [thesis, validation, simulation, trial]  # what the default target and the report hold
replicates: 50  # of each simulation scenario; the slides have 500

use_cohorts: null  # a list of names from `cohorts`; null takes all

cohorts:
  pbc:
    title: Mayo Clinic PBC cohort (real data)
    builtin: pbc  # age_c is age - 50
    columns: {time: year, event_time: years, censored: [0, 1], events: {death: 2}}
    unit: years
    marker: log(bili) ~ ns(year, df=2) + age_c * female
    random: ~ ns(year, df=2)
    hazard: ~ age_c * female
    priors: &thesis_priors  # section 6 of the thesis; leave `priors` out for the library's, which ignore units
      standardise: false
      marker_sd: 10
      hazard_sd: 10
      association_sd: 10
      error_variance: [6.1, 0.78]
      wishart_df: 3
    times: [0, 2, 4, 6, 8, 10]  # of cvDCL
    max_wait: 1
    validation:  # the slides' comparison on real data: two causes, and a linear marker for every model
      columns: {censored: 0, events: {death: 2, transplant: 1}}
      marker: log(bili) ~ year + age_c + female
      random: ~ year
      hazard: ~ age_c + female
      landmarks: [1, 3, 5]
      horizons: [1.5, 3]

  # Bio-SHiFT is not public. This cohort is drawn from the thesis's M1, and nothing in it is a real patient.
  bioshift_synthetic:
    title: Bio-SHiFT stand-in
    <<: &stand_in_model  # age_c is age - 67. The knot, an assumption, is near the median visit.
      marker: log_ntprobnp ~ ns(time, knots=[1], bounds=[0, 2.7]) + age_c * female
      random: ~ ns(time, knots=[1], bounds=[0, 2.7])
      hazard: ~ age_c * female
    unit: years
    priors: *thesis_priors
    times: [0, 0.5, 1, 1.5, 2, 2.5]
    max_wait: 1
    validation: false
    stand_in:
      seed: 1
      model: *stand_in_model
      # Printed in the thesis (section 6 and Table 2); the SD of age is from the Bio-SHiFT cohort's description.
      patients: 263
      women: 74
      age_sd: 13
      marker:
        Intercept: 4.71
        ns(time, knots=[1], bounds=[0, 2.7])[1]: 0.05
        ns(time, knots=[1], bounds=[0, 2.7])[2]: 0.25
        age_c: 0.05
        female: -0.07
        age_c:female: 0.02
      sigma: 0.36
      hazard: {age_c: 0.03, female: -0.145, "age_c:female": -0.03}
      value: 0.73
      # Never printed, so assumed: independent random effects, and a constant baseline hazard.
      effect_sds: [1.0, 0.7, 0.5]
      # Calibrated to 70 events, a median follow-up of 2.17 years and 1,929 samples.
      log_baseline: -5.8
      censoring: [1.93, 2.7]  # uniform
      gap: [0.18, 0.38]  # between visits, uniform
      # Constructed on the visit times of the thesis's Tables 3 and 7, to fit its descriptions of the two patients.
      examples:
        - id: "23"
          covariates: {age_c: -19, female: 0}
          times: [0, 0.18, 0.41, 0.58, 0.79, 1.14, 1.42, 1.66, 1.89, 2.15]
          values: [6.3, 5.9, 5.4, 5.1, 4.9, 4.7, 5.7, 6.6, 7.5, 8.3]
        - id: "19"
          covariates: {age_c: 0, female: 0}
          times: [0, 0.18, 0.41, 0.77, 1.26, 1.51, 1.79, 2.0, 2.34, 2.59]
          values: [4.7, 4.9, 4.6, 4.8, 4.7, 4.9, 4.8, 4.6, 4.9, 4.8]
    published: {patients: 263, visits: 1929, events: 70, median follow-up: 2.17}

  # Your own cohort is one more block, and gets every table and figure that PBC gets:
  # mine:
  #   title: Our registry
  #   visits: data/visits.csv
  #   subjects: data/patients.xlsx
  #   columns: {id: patient, time: years, event_time: follow_up, status: outcome, censored: alive}
  #   unit: years
  #   marker: log(crp) ~ years + age + sex
  #   random: ~ years
  #   hazard: ~ age + sex
  #   max_wait: 1

thesis:
  models:  # the first is the standard model, of Table 2, the figures and the checks of fit
    M1: [value]
    M2: [slope]
    M3: [value, slope]
    M4: [area]
    M5: [value, area]
  use_models: null  # a list of names from `models`; null takes all
  shortlist: 3  # the models with the highest cvDCL, summed over its times, go on to averaging and planning
  min_survival: 0.8
  sampler: {chains: 4, draws: 1000}
  nested: {runs: 5, outer: 50, inner: 50}  # the small budget at which the thesis's own estimator is drawn
