method: tpe
trials: ${oc.select:model.tuning.trials,30}
metric: ${oc.select:model.tuning.metric,roc_auc}
warmup: 5  # trials before TPE takes over: the model's starting points, and then random ones
prune: true  # stop a trial once it trails the best so far on the same inner folds
max_rows: 10000  # search on a stratified subsample of a larger training part
