method: random
trials: ${oc.select:model.tuning.trials,30}
metric: ${oc.select:model.tuning.metric,roc_auc}
prune: true  # stop a trial that scores below the best trial on the same inner folds
max_rows: 10000  # search on a stratified subsample of a larger training fold
