from pathlib import Path

import pandas as pd

from diabetes.io import readers
from diabetes.settings.data import Source
from tests.support.helpers import load_test_dataset

LONG_IDS = [123456789012345678, None, 123456789012345679]
ROWS = "".join(f"{index * 1.5},{index % 7},{index % 2}\n" for index in range(30))


def read_file(path, **options):
    return readers.read_table(Source(path=path, **options))


def write_text(text):
    Path("t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return "t.csv"


def read_text(text, **options):
    return read_file(write_text(text), **options)


def load_text(text, **options):
    return load_test_dataset(path=write_text(text), **options)


def to_list(column):
    return [None if pd.isna(value) else value for value in column]
