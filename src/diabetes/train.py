"""Evaluate a configuration by nested cross-validation, fit the final model, and log the run.

examples:
  python -m diabetes.train sampler=smote_enn model=gb
  python -m diabetes.train data.path=clinic.xlsx data.target=Outcome
  python -m diabetes.train model=rf model.params.max_depth=4 tuning.trials=10
  python -m diabetes.train -m sampler=none,smote,smote_enn model=rf,gb

groups, each with its default first:
  data         nhanes nhanes_screening nhanes_stages file pima
  preprocess   standard knn_quantile none
  features     all kbest pca
  sampler      none smote smote_enn svm_smote borderline_smote adasyn smote_tomek
               random_over random_under class_weight
  model        auto gam logreg points score gb gb_classic lightgbm rf et svm svm_linear nb tree mlp
               dummy
  cv           nested repeated kfold holdout site temporal
  tuning       tpe random none
  calibration  sigmoid isotonic none
  threshold    prevalence model youden f1 mcc sensitivity risk cutoff
  compute      local dask
"""

from diabetes import cli
from diabetes.settings.commands import Train
lazy from diabetes.commands import sweep, train
lazy from diabetes.execution.executors import start_executor
lazy from diabetes.reporting.renderers.terminal import Terminal


def main(command: cli.Command) -> None:
    jobs = command.load_job_settings(Train)
    with start_executor(jobs[0].compute) as executor, Terminal() as reporter:
        if command.multirun:
            sweep.run_sweep(jobs, executor, reporter)
        else:
            train.train_once(jobs[0], executor, reporter)


if __name__ == "__main__":
    cli.run_command("train", __doc__, main)
