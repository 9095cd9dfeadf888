method: none
trials: ${oc.select:model.tuning.trials,30}  # unused; here so that a sweep can mix tuning options
metric: ${oc.select:model.tuning.metric,roc_auc}
