"""Time whole processes, ours and a peer's in turn, and print one table row for each case.

python -m benchmarks.side_by_side              # every case: about an hour on two cores
python -m benchmarks.side_by_side expert --seeds 1 2 3
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import sem

from diabetes.cohort.bundled import NHANES
from diabetes.settings.commands import Tracking
from diabetes.tracking.store import Store

GRID = ("none,smote,svm_smote,smote_enn", "rf,et,gb")
CASES = [
    *(("expert", t, "smote_enn", m) for t in ("nhanes", "small") for m in ("gb", "lightgbm")),
    *(("textbook", t, "smote_enn", m) for t in ("small", "nhanes") for m in ("gb", "rf", "et")),
    ("sweep", "small", *GRID),  # against the textbook stack
]


def time_process(command: list[str], directory: Path) -> tuple[float, str]:
    """Run Python with `command` in `directory`. Return its wall-clock seconds and its stdout."""
    started = time.perf_counter()
    process = subprocess.run(
        [sys.executable, *command], cwd=directory, capture_output=True, text=True
    )
    if process.returncode:
        raise SystemExit(process.stderr)
    return time.perf_counter() - started, process.stdout


def measure_case(
    case: tuple[str, ...], seed: int, arguments: argparse.Namespace, working_directory: Path
) -> list[float]:
    """Return our seconds, the peer's seconds, our mean ROC AUC and the peer's mean ROC AUC."""
    stack, table, samplers, models = case
    path = working_directory / f"{table}.csv"
    experiment = f"{'-'.join(case)}-{seed}".replace(",", "_")
    our_command = [
        *("-m", "diabetes.train", *(["-m"] if "," in models else [])),
        *(f"data.path={path}", "data.target=diabetes", f"preprocess={arguments.preprocess}"),
        *(f"sampler={samplers}", f"model={models}", f"seed={seed}", "compute.n_jobs=2"),
        *(f"tuning.trials={arguments.trials}", f"tracking.experiment={experiment}"),
    ]
    stack = "textbook" if stack == "sweep" else stack
    peer_command = [
        str(Path(__file__).with_name("peers.py")),
        stack,
        str(path),
        arguments.preprocess,
    ]
    our_seconds, _ = time_process(our_command, working_directory)
    peer_seconds, output = time_process(
        [*peer_command, samplers, models, str(seed), str(arguments.trials)], working_directory
    )
    runs = Store(
        Tracking(uri=f"sqlite:///{working_directory}/mlflow.db", experiment=experiment)
    ).list_runs()
    our_score = np.mean([run.metrics["test/roc_auc"] for run in runs])
    return [our_seconds, peer_seconds, our_score, np.mean(json.loads(output.splitlines()[-1]))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="words that a case must have, such as expert")
    parser.add_argument("--seeds", nargs="+", type=int, default=[7])
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--preprocess", default="standard", choices=["standard", "knn_quantile"])
    arguments = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as directory:
        working_directory = Path(directory)
        shutil.copyfile(NHANES, working_directory / "nhanes.csv")
        pd.read_csv(NHANES).sample(768, random_state=0).to_csv(
            working_directory / "small.csv", index=False
        )
        # Create the store outside the timings.
        Store(Tracking(uri=f"sqlite:///{working_directory}/mlflow.db"))
        print("| peer | table | sampler | model | ours s | peer s | ratio | our AUC | difference |")
        for case in (case for case in CASES if set(arguments.only) <= set(case)):
            results = np.array(
                [measure_case(case, seed, arguments, working_directory) for seed in arguments.seeds]
            )
            (our_seconds, peer_seconds, our_score, _) = results.mean(axis=0)
            differences = results[:, 2] - results[:, 3]
            error = f" ± {sem(differences):.4f}" if len(differences) > 1 else ""
            times = [
                f"{our_seconds:.1f}",
                f"{peer_seconds:.1f}",
                f"{peer_seconds / our_seconds:.1f}×",
            ]
            cells = [*case, *times, f"{our_score:.4f}", f"{differences.mean():+.4f}{error}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
