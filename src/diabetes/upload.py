"""Log results that were kept on disk because the store could not take them.

examples:
  python -m diabetes.upload path=unlogged/run-k2j4x9
  python -m diabetes.upload path=unlogged/run-k2j4x9 tracking.uri=http://localhost:5000
"""

from diabetes import cli
from diabetes.settings.commands import Upload
lazy from diabetes.tracking import writer
lazy from diabetes.tracking.store import Store


def main(command: cli.Command) -> None:
    settings = command.load_settings(Upload)
    store = Store(settings.tracking)
    run_id = writer.upload_record(store, settings.path)
    print(
        store.format_run_link(f"Run {run_id} is logged, and {settings.path} can be deleted", run_id)
    )


if __name__ == "__main__":
    cli.run_command("upload", __doc__, main)
