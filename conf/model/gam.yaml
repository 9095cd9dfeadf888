_target_: spline_logistic
flag_gaps: true
tuning: {trials: 4, metric: log_loss}
params:
  penalty: tune  # multiplies the penalties that are estimated for each column
space:
  penalty: {low: 0.03, high: 300.0, log: true}
start: [{penalty: 2.5}, {penalty: 8.0}, {penalty: 0.5}, {penalty: 30.0}]
