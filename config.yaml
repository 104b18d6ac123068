# The study. Every key is checked before any job starts; docs/configuration.md lists them all.
# Override one with `--config replicates=500`, or several with `--configfile mine.yaml`, which is merged into this file.

title: null  # of the report; null takes the titles of your own cohorts, if there are no others
results: results  # the folder for all output
seed: 1
stages: [thesis, simulation, validation, panel, trial]  # what the default target and the report hold
replicates: 50  # of each simulation scenario; the slides have 500
trial_patients: 200  # under each truth of the trial; the full size is 2000
resource_factors: {memory: 1, time: 1}  # multiply what each job asks of a cluster; raise them for a large cohort

use_cohorts: null  # a list of names from `cohorts`; null takes all

cohorts:
  pbc:
    title: Primary biliary cholangitis (PBC), Mayo Clinic
    note: >-
      These are real data on 312 patients with PBC, a slow disease of the liver's bile ducts. The marker is serum
      bilirubin and the event is death; the 29 patients who had a transplant are censored then.
    sources:
      - >-
        The PBC data: pbcseq in R's survival package, from Murtaugh PA, Dickson ER, Van Dam GM, Malinchoc M,
        Grambsch PM, Langworthy AL, Gips CH (1994). Primary biliary cirrhosis: prediction of short-term survival based
        on repeated patient visits. Hepatology 20(1):126-134.
    labels:  # what tables and figures call columns and causes, with any unit in brackets
      bili: Bilirubin (mg/dl)
      albumin: Albumin (g/dl)
      protime: Prothrombin time (s)
      ast: Aspartate aminotransferase (U/ml)
      hepato: Enlarged liver
      ascites: Fluid in the abdomen
      year: Time (years)
      age_c: Age (years above 50)
      female: Female
    builtin: pbc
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
    validation:
      note: >-
        The joint model is the one that won on the whole cohort, which flatters it a little. Here transplant competes
        with death. Times are in years.
      columns: {censored: 0, events: {death: 2, transplant: 1}}
      hazard: {death: ~ age_c * female, transplant: ~ age_c}  # few men had a transplant
      landmark_models:  # one year of visits can give them neither a curve nor a slope
        marker: log(bili) ~ year + age_c + female
        random: ~ year
        hazard: {death: ~ age_c + female, transplant: ~ age_c}
        association: [value]
      landmarks: [1, 3, 5]
      horizons: [1.5, 3]
    panel:
      note: Each marker follows a line, and its current value drives the hazard of death. Times are in years.
      models:
        Bilirubin alone: &bili log(bili) ~ year
        Bilirubin, with Student errors: {formula: *bili, family: student}
        With albumin: [*bili, &albumin albumin ~ year]
        With prothrombin time: [*bili, &protime log(protime) ~ year]
        With AST: [*bili, log(ast) ~ year]
        With hepatomegaly: [*bili, &hepato {formula: hepato ~ year, random: ~ 1, family: binomial}]
        With ascites: [*bili, {formula: ascites ~ year, random: ~ 1, family: binomial}]
        With albumin and prothrombin time: [*bili, *albumin, *protime]
        With albumin and hepatomegaly: [*bili, *albumin, *hepato]
      random: ~ year
      hazard: ~ age_c + female
      landmarks: [1, 3, 5]
      horizons: [3]
      repeats: 3

  # Bio-SHiFT is not public. This cohort is drawn from the thesis's M1, and nothing in it is a real patient.
  bioshift_synthetic:
    title: Stand-in for the Bio-SHiFT heart failure cohort
    note: >-
      The thesis's own cohort is not public. M1 generated these data, so wherever another model wins it does so by
      chance. The marker stands for NT-proBNP, a peptide of the strained heart. The example patients are constructed.
    labels: {log_ntprobnp: log NT-proBNP, time: Time (years), age_c: Age (years above 67), female: Female}
    <<: &stand_in_model  # The knot, an assumption, is near the median visit.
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
      # Not in the thesis. checks/stand_in.py calibrates these, and patient 23's values, to his survival and 70 events.
      effect_sds: [1.0, 1.53, 3.78]
      effect_correlations: [0.02, -0.36, -0.01]
      log_baseline: -5.99
      # Calibrated to a median observed time of 2.17 years and 1,929 samples.
      censoring: &stand_in_censoring [1.92, 2.7]  # uniform
      gap: &stand_in_gap [0.18, 0.40]  # between visits, uniform
      # Constructed on the visit times of the thesis's Tables 3 and 7, to fit its descriptions of the two patients.
      examples:
        - id: "23"
          covariates: {age_c: -19, female: 0}
          times: [0, 0.18, 0.41, 0.58, 0.79, 1.14, 1.42, 1.66, 1.89, 2.15]
          values: [6.7, 6.4, 5.7, 5.7, 5.4, 5.0, 5.7, 6.4, 7.9, 9.5]
        - id: "19"
          covariates: {age_c: 0, female: 0}
          times: [0, 0.18, 0.41, 0.77, 1.26, 1.51, 1.79, 2.0, 2.34, 2.59]
          values: [4.7, 4.9, 4.6, 4.8, 4.7, 4.9, 4.8, 4.6, 4.9, 4.8]
    published: {patients: 263, visits: 1929, events: 70, median observed time: 2.17}

  # Your own cohort is one more block, and gets every table and figure of the thesis and validation stages:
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
  #   labels: {crp: C-reactive protein (mg/l)}

thesis:
  models:  # the first is the standard model, of the example patients' figures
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

# The simulation study of Ferrer, Putter and Proust-Lima (2017). docs/simulation.md says where each value comes from.
simulation:
  use_scenarios: null  # a list of names from `scenarios`; null takes all
  batch_size: 25  # replicates in one job; it changes no result
  protocol:
    subjects: 1000
    validation_subjects: 500
    landmarks: [1, 3, 5, 8]
    horizons: [1.5, 3]
    draws: 500
    all_methods_in: [5, 25]  # the flexible joint model and the stack run in the first 5 of every 25 replicates
    interval: 0.95
    covariates:
      X: {mean: 2.04, variance: 0.5}
    censoring: [1, 15]
    # Each gap between visits is uniform between two lengths. The last repeats.
    gaps: [[0.25, 0.55], [0.25, 0.55], [0.25, 0.55], [0.4, 0.8], [0.4, 0.8], [0.4, 0.8], [0.4, 0.8],
           [0.65, 1.35], [0.65, 1.35], [0.65, 1.35], [1.4, 2.6]]
  example_patient: {landmarks: [2, 4], horizon: 4}
  scenarios:
    well_specified:
      title: Well specified
      about: the marker is a line whose value and slope drive the hazards, and the fitted models say so.
      intervals: true
      generating: &linear
        marker: y ~ time * X
        random: ~ time
        hazard: ~ X
        association: [value, slope]
        baseline_knots: [4.8]
        parameters: &parameters
          follow_up: 14.88
          marker: {Intercept: -1.2005, time: -0.07, X: 0.5207, "time:X": 0.1104}
          sigma: 0.2697
          covariance: [[0.5421, 0.0253], [0.0253, 0.0549]]
          hazard:
            recurrence: {X: 0.0193}
            death: {X: 0.1158}
          association:
            recurrence: {value: 0.6391, slope: 2.7072}
            death: {value: 0.0885, slope: -0.8754}
          baseline:
            recurrence: [-4.08, -4.06, -3.86, -7.21, -7.57]
            death: [-4.79, -3.81, -3.09, -2.18, -0.84]
      fitted: &fitted
        marker: y ~ time * X
        random: ~ time
        hazard: ~ X
        association: [value, slope]
        n_baseline_knots: 1
      published: &published
        landmarks: [1, 3, 5, 8]
        horizons: [1.5, 3]
        at_risk: [947, 699, 482, 253]
        events: {recurrence: [[66, 123], [52, 86], [29, 43], [6, 9]]}
    no_slope:
      title: Slope left out
      about: the same truth, but the fitted models use the value alone.
      generating: *linear
      fitted: {<<: *fitted, association: [value]}
      published: *published
    non_proportional:
      title: Changing association
      about: the marker's effects grow as log(1 + time), but are fitted as constant.
      illustrate: [association]
      generating:
        <<: *linear
        association_factor: log(1 + time)
        parameters:
          <<: *parameters
          baseline:
            recurrence: [-3.82, -4.17, -3.76, -7.6, -7.69]
            death: [-5.27, -3.76, -3.01, -2.29, -0.92]
      fitted: *fitted
      published:
        <<: *published
        at_risk: [965, 689, 422, 199]
        events: {recurrence: [[76, 183], [101, 162], [48, 71], [9, 14]]}
    biphasic:
      title: Biphasic marker
      about: the marker falls steeply and then follows a line, but is fitted as one line (the slides' case A).
      illustrate: [trajectories]
      generating:
        <<: *linear
        marker: y ~ (I((1 + time) ** (-1.2) - 1) + time) * X
        random: ~ I((1 + time) ** (-1.2) - 1) + time
        parameters:
          <<: *parameters
          marker:
            Intercept: -0.26
            X: 0.79
            I((1 + time) ** (-1.2) - 1): 0.65
            I((1 + time) ** (-1.2) - 1):X: 1.07
            time: -0.19
            time:X: 0.27
          sigma: 0.275
          covariance: [[0.3969, 0.3912, 0.0181], [0.3912, 1.8225, 0.2989], [0.0181, 0.2989, 0.1681]]
          baseline:
            recurrence: [-3.35, -4.61, -3.83, -7.89, -8.26]
            death: [-6.35, -3.57, -3.26, -1.94, -0.76]
      fitted: *fitted
      published:
        <<: *published
        at_risk: [972, 730, 484, 238]
        events: {recurrence: [[46, 118], [72, 125], [45, 67], [10, 14]]}
    spline:
      title: Spline marker
      about: each subject's marker follows a curve of its own, but is fitted as a line (the slides' case B).
      illustrate: [trajectories]
      generating:
        <<: *linear
        marker: y ~ ns(time, knots=[2, 5], bounds=[0, 15]) * X
        random: ~ ns(time, knots=[2, 5], bounds=[0, 15])
        parameters:
          <<: *parameters
          marker:
            Intercept: -1.2005
            X: 0.5207
            ns(time, knots=[2, 5], bounds=[0, 15])[1]: -0.4848
            ns(time, knots=[2, 5], bounds=[0, 15])[2]: -0.7175
            ns(time, knots=[2, 5], bounds=[0, 15])[3]: -0.8964
            ns(time, knots=[2, 5], bounds=[0, 15])[1]:X: 0.7647
            ns(time, knots=[2, 5], bounds=[0, 15])[2]:X: 1.1316
            ns(time, knots=[2, 5], bounds=[0, 15])[3]:X: 1.4138
          covariance:
            - [0.5421, 0.1638, 0.3452, 0.3512]
            - [0.1638, 2.4148, 4.1486, 3.9954]
            - [0.3452, 4.1486, 8.5339, 8.8668]
            - [0.3512, 3.9954, 8.8668, 9.9052]
          baseline:
            recurrence: [-2.16, -2.58, -4.47, -4.21, -8.7]
            death: [-5.92, -3.61, -2.95, -1.22, -0.86]
      fitted: *fitted
      published:
        <<: *published
        at_risk: [870, 568, 365, 172]
        events: {recurrence: [[125, 201], [64, 99], [29, 42], [6, 10]]}
      # The slides do not say how far the curves are from lines. checks/sweep.py computes the other points.
      sweep:
        label: Correlation of a subject's successive slopes
        value: 0.8
        points:
          - value: 0
            parameters:
              covariance:
                - [0.5421, 0.1638, 0.3452, 0.3512]
                - [0.1638, 2.8807, 1.1674, -0.0197]
                - [0.3452, 1.1674, 3.8288, 4.8938]
                - [0.3512, -0.0197, 4.8938, 8.3616]
              baseline:
                recurrence: [-2.08, -2.4, -5.06, -3.51, -12.87]
                death: [-6.83, -3.19, -4.2, 0.82, -0.49]
          - value: 0.3
            parameters:
              covariance:
                - [0.5421, 0.1638, 0.3452, 0.3512]
                - [0.1638, 2.7038, 2.319, 1.5343]
                - [0.3452, 2.319, 5.2125, 5.98]
                - [0.3512, 1.5343, 5.98, 8.7226]
              baseline:
                recurrence: [-2.1, -2.46, -4.82, -3.79, -11.55]
                death: [-6.66, -3.29, -3.76, 0.06, -0.72]
          - value: 0.6
            parameters:
              covariance:
                - [0.5421, 0.1638, 0.3452, 0.3512]
                - [0.1638, 2.5295, 3.4303, 3.0303]
                - [0.3452, 3.4303, 7.053, 7.5506]
                - [0.3512, 3.0303, 7.5506, 9.345]
              baseline:
                recurrence: [-2.13, -2.52, -4.6, -3.95, -10.23]
                death: [-6.46, -3.37, -3.39, -0.61, -0.91]
          - value: 0.95
            parameters:
              covariance:
                - [0.5421, 0.1638, 0.3452, 0.3512]
                - [0.1638, 2.3295, 4.6756, 4.7022]
                - [0.3452, 4.6756, 9.7778, 9.9951]
                - [0.3512, 4.7022, 9.9951, 10.4017]
              baseline:
                recurrence: [-2.16, -2.57, -4.36, -4.01, -8.71]
                death: [-6.2, -3.46, -3.02, -1.3, -1.1]

trial:  # docs/trial.md explains each key
  models: [M1, M3, M5]  # fitted to each simulated learning cohort; the best by AIC raises the alarms and plans
  learning_cohorts: null  # null takes 2, or 3 where `trial_patients` is at least 1800
  use_truths: null  # a list of names from `truths`; null takes all whose cohort is in use
  truths:
    pbc: &pbc_trial
      cohort: pbc
      model: M3  # its posterior mean is the truth
      average: true  # also plan with the average of the models' posteriors, in the first learning cohort
      learning: {gap: [0.6, 1.4], censoring: [4, 14]}
      # The alarm is our assumption. After it, visits are yearly under every policy.
      design: {duration: 6, horizon: 1, threshold: 0.15, min_wait: 0.08, after_alarm: 1}
      max_wait: 2
      reference: 0.5  # the fixed schedule that all are set against
      intervals: [0.25, 0.35, 0.5, 0.7, 1, 1.5, 2]
      min_survivals: [0.8, 0.9, 0.93, 0.95, 0.965, 0.975, 0.985]
      visit_costs: [0.002, 0.005, 0.015]  # of the cost-aware rule, in nats
      cost_min_survival: 0.9
      prices: [0.002, 0.005, 0.01, 0.02, 0.04]  # of a visit to the optimal schedule, in missed events
      false_alarm_cost: 0.25
    pbc_wrong_model:  # the truth curves, and its slope matters; the fitted model has neither
      <<: *pbc_trial
      average: false
      fitted: {marker: log(bili) ~ year + age_c * female, random: ~ year, models: [M1]}
    stand_in:
      cohort: bioshift_synthetic  # with no `model`, the truth is the model that generates the stand-in
      average: false
      learning: {gap: *stand_in_gap, censoring: *stand_in_censoring}
      # An alarm at a risk above 7.5% in 3 months, as in a published Bio-SHiFT study. No wait is under two weeks.
      design: {duration: 2.4, horizon: 0.25, threshold: 0.075, min_wait: 0.04, after_alarm: 0.25}
      max_wait: 1
      reference: 0.25  # Bio-SHiFT's own
      intervals: [0.125, 0.18, 0.25, 0.35, 0.5, 0.8]
      min_survivals: [0.8, 0.9, 0.95, 0.97, 0.98, 0.99]
      visit_costs: [0.002, 0.005, 0.02]
      cost_min_survival: 0.95
      prices: [0.001, 0.002, 0.005, 0.01, 0.02]
      detection: {intervals: [0.2, 0.4, 0.6, 1, 1.2], tests_per_delay: [5, 10, 20, 50, 100]}
