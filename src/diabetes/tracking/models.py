"""Saving, logging, registering and loading models in MLflow's format.

A saved model contains its own code, so it loads where this package is not installed.
"""

import hashlib
import json
import platform
import shutil
import tempfile
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import mlflow.artifacts
import mlflow.pyfunc
import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model, ModelSignature
from mlflow.store.artifact.utils.models import get_model_name_and_version
from mlflow.types.schema import AnyType, ColSpec, Schema

from diabetes import inference
from diabetes.errors import StoreError
from diabetes.inference.estimators import SerializedEstimator, iter_estimators
from diabetes.inference.model import FORMAT, RiskModel
from diabetes.inference.serving import PyfuncModel
from diabetes.tracking import descriptions, views
from diabetes.tracking.location import Location
from diabetes.tracking.migrations.models import upgrade_model
from diabetes.tracking.store import Store, ignore_mlflow_error, wrap_store_errors

# Full `mlflow` would install scikit-learn. The skinny package loads and serves a model too, and
# with SQLAlchemy and Alembic it resolves runs:/ and models:/ in a local store.
BASE_REQUIREMENTS = ("mlflow-skinny", "sqlalchemy", "alembic", "numpy", "scipy", "pandas")
SERIALIZER_REQUIREMENTS = {"skops": "skops", "pickle": "cloudpickle"}
PROVENANCE_TAG_PREFIXES = ("mlflow.user", "mlflow.source.")


def save_model(model: RiskModel, directory: Path) -> None:
    """Save `model` to `directory`, with a copy of the `inference` package."""
    sources = sorted(Path(inference.__file__).parent.glob("*.py"))
    # Named by content, so that models of different versions can share a process.
    source_hash = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]
    with tempfile.TemporaryDirectory() as temporary_directory:
        package = Path(temporary_directory) / f"risk_model_{source_hash}"
        data_directory = Path(temporary_directory) / "model"
        package.mkdir()
        for path in sources:
            shutil.copyfile(path, package / path.name)
        model.save(data_directory)
        mlflow.pyfunc.save_model(
            directory,
            loader_module=package.name,
            data_path=str(data_directory),
            code_paths=[str(package)],
            pip_requirements=[f"{name}=={version(name)}" for name in list_requirements(model)],
            # The `signature` parameter would ask for an example row.
            mlflow_model=Model(signature=_build_signature(model)),
            metadata={
                "diabetes.format": FORMAT,
                "columns": {column.name: column.kind for column in model.schema.columns},
                "inputs": {c.name: descriptions.describe_input(c) for c in model.schema.columns},
            },
        )


def _build_signature(model: RiskModel) -> ModelSignature:
    """Return a signature that names the input columns, and makes each optional and untyped.

    MLflow prints any row that it rejects. Its `long` rejects missing values and truncates 50.7,
    and its `double` rejects integers. The model validates its input itself.
    """
    names = [column.name for column in model.schema.columns]
    output_frame = PyfuncModel(model).predict(pd.DataFrame(columns=names))
    types = {"f": "double", "i": "long", "b": "boolean"}
    return ModelSignature(
        Schema([ColSpec(AnyType(), name, required=False) for name in names]),
        Schema(
            [
                ColSpec(types.get(output_frame[name].dtype.kind, "string"), name)
                for name in output_frame
            ]
        ),
    )


def list_requirements(model: RiskModel) -> list[str]:
    """Return the distributions that the model needs. Only serialized estimators add any."""
    steps = [
        step for step in model.predictor.iter_estimators() if isinstance(step, SerializedEstimator)
    ]
    if not steps:
        return list(BASE_REQUIREMENTS)
    packages = {
        type(component).__module__.partition(".")[0]
        for step in steps
        for estimator in iter_estimators(step.estimator)
        for component in (estimator, *estimator.get_params(deep=False).values())
    }
    providers = packages_distributions()
    names = {name for package in packages for name in providers.get(package, ())}
    names |= {"scikit-learn", *(SERIALIZER_REQUIREMENTS[step.serializer] for step in steps)}
    return [*BASE_REQUIREMENTS, *sorted(names - {"diabetes", *BASE_REQUIREMENTS})]


def load_model(uri: str, location: Location) -> tuple[RiskModel, str | None]:
    """Return the model at `uri`, any MLflow model URI, and the id of the run that logged it."""
    with (
        wrap_store_errors(f"load the model {uri}"),
        tempfile.TemporaryDirectory() as temporary_directory,
    ):
        artifact_uri = _resolve_model_uri(uri, location)
        directory = Path(
            mlflow.artifacts.download_artifacts(
                artifact_uri, dst_path=temporary_directory, tracking_uri=location.uri
            )
        )
        mlflow_model = Model.load(str(directory))
        if "diabetes.format" not in (mlflow_model.metadata or {}):
            raise StoreError(f"{uri} was not made by diabetes.train. Use mlflow models predict.")
        if mlflow_model.metadata["diabetes.format"] > FORMAT:
            raise StoreError(f"{uri} was made by a newer version. Upgrade to read it.")
        flavor = mlflow_model.flavors["python_function"]
        upgrade_model(directory / flavor["data"])
        _check_bytecode(uri, directory / flavor["data"], flavor["python_version"])
        model = RiskModel.load(directory / flavor["data"])
        list(model.predictor.iter_estimators())  # deserializes a user's estimator, which can fail
        return model, mlflow_model.run_id


def _check_bytecode(uri: str, directory: Path, python_version: str) -> None:
    """Refuse a lambda or notebook class pickled as bytecode, which crashes another Python."""
    if python_version.split(".")[:2] == list(platform.python_version_tuple()[:2]):
        return
    if any(b"_make_function" in path.read_bytes() for path in directory.rglob("*.bin")):
        raise StoreError(
            f"{uri} holds a function of your own, compiled for Python {python_version}. Load it "
            "there with mlflow.pyfunc, or train it again."
        )


def _resolve_model_uri(uri: str, location: Location) -> str:
    """Return the artifact URI of the model `uri` in the store at `location`.

    MLflow resolves `runs:/` and `models:/` in the process's global store, whichever store it is
    passed, and so could load another model of the same name. Its parser of `models:/` is
    undocumented; tests/system/test_compose_server.py covers every form.
    """
    if not uri.startswith(("runs:/", "models:/")):
        return uri
    client = MlflowClient(location.uri, location.uri)
    if uri.startswith("models:/"):
        identifier = get_model_name_and_version(client, uri)
        if len(identifier) == 1:  # a logged model's id
            return str(client.get_logged_model(*identifier).artifact_location)
        return _resolve_model_uri(client.get_model_version_download_uri(*identifier), location)
    run_id, _, name = uri.removeprefix("runs:").strip("/").partition("/")
    run = client.get_run(run_id)
    for output in reversed(run.outputs.model_outputs):
        if (logged := client.get_logged_model(output.model_id)).name == name:
            return str(logged.artifact_location)
    return f"{run.info.artifact_uri}/{name}"


def log_model(store: Store, run: Any, directory: Path, manifest: dict[str, Any]) -> str:
    """Log the model in `directory` as the output of `run`, and return its id. It is idempotent."""
    client = store.client
    run_id = run.info.run_id
    earlier_models = client.search_logged_models(
        [run.info.experiment_id], f"source_run_id = '{run_id}'"
    )
    tags = {
        key: value
        for key, value in run.data.tags.items()
        if key.startswith(PROVENANCE_TAG_PREFIXES)
    }
    tags[descriptions.TAG] = manifest["model_description"]
    tags["diabetes.run_name"] = manifest["name"]
    # MLflow resolves runs:/RUN_ID/model to the run's logged model of that name.
    logged = next((model for model in earlier_models if model.name == "model"), None)
    logged = logged or client.create_logged_model(
        run.info.experiment_id, "model", run_id, tags, manifest["params"]
    )
    mlflow_model = Model.load(str(directory))
    mlflow_model.run_id = run_id
    mlflow_model.model_id = logged.model_id
    mlflow_model.save(str(directory / "MLmodel"))
    client.log_model_artifacts(logged.model_id, str(directory))
    client.finalize_logged_model(logged.model_id, "READY")
    outputs = client.get_run(run_id).outputs.model_outputs
    if logged.model_id not in (output.model_id for output in outputs):
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])
    return str(logged.model_id)


def register_model(store: Store, run_id: str, name: str) -> str:
    """Make the run's model the latest version of `name` unless it is, and return its URI."""
    client = store.client
    with wrap_store_errors(f"register the model of run {run_id} as {name}"):
        with ignore_mlflow_error("RESOURCE_ALREADY_EXISTS"):
            client.create_registered_model(name)
        versions = client.get_registered_model(name).latest_versions or []
        latest = max(versions, key=lambda version: int(version.version), default=None)
        if latest is None or latest.run_id != run_id:
            run = client.get_run(run_id)
            model = client.get_logged_model(run.outputs.model_outputs[-1].model_id)
            # A version has no params or metrics of its own, so the main ones become its tags.
            tags = {key: value for key, value in run.data.params.items() if "." not in key}
            tags |= {
                key: f"{value:.3f}"
                for key, value in run.data.metrics.items()
                if key.replace("after/", "test/") in views.HEADLINE_METRICS
            }
            latest = client.create_model_version(
                name,
                model.artifact_location,
                run_id,
                tags,
                description=model.tags.get(descriptions.TAG),
                model_id=model.model_id,
            )
            linked = json.dumps([{"name": name, "version": latest.version}])
            client.set_logged_model_tags(model.model_id, {"mlflow.modelVersions": linked})
    return f"models:/{name}/{latest.version}"
