"""Remove what a store should no longer hold. This cannot be undone.

It removes the models of deleted runs, which `mlflow gc` leaves, unless they are registered. It
also removes each row_digests.bin that release 0.1.0 wrote, from which patients can be recovered.

examples:
  python -m diabetes.clean
  python -m diabetes.clean tracking.uri=http://localhost:5000 tracking.experiment=clinic
"""

from diabetes import cli
from diabetes.settings.commands import Clean
lazy from diabetes.reporting.renderers.terminal import Terminal
lazy from diabetes.tracking import cleanup
lazy from diabetes.tracking.row_digests import ROW_DIGESTS_FILE
lazy from diabetes.tracking.store import Store


def main(command: cli.Command) -> None:
    settings = command.load_settings(Clean)
    store = Store(settings.tracking, create=False)
    digest_count = cleanup.remove_unkeyed_digests(store)
    models = cleanup.remove_orphaned_models(store)
    Terminal().show(
        f"In the experiment '{store.experiment}', removed {models.removed} model(s) of deleted "
        f"runs, and {ROW_DIGESTS_FILE} from {digest_count} run(s).",
        *(
            f"Kept the model of a deleted run, as it is registered as {version}. To remove it, "
            "delete that version and run this again."
            for version in models.registered
        ),
    )


if __name__ == "__main__":
    cli.run_command("clean", __doc__, main)
