"""The bundled NHANES tables, with their column titles and the notes that reports print."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from diabetes.io import readers
from diabetes.io.table import Table
from diabetes.settings.data import Data

NHANES = Path(__file__).parents[1] / "data" / "nhanes.csv"
DIAGNOSIS_PATH = NHANES.with_name("nhanes_diagnosis.csv")  # same rows and order as NHANES
BUNDLED_TABLES = {
    "nhanes": "The outcome includes people whose diabetes is already diagnosed, and whose "
    "treatment may have changed their measurements. For screening, use data=nhanes_screening.",
    "nhanes_screening": "These are the adults with no diagnosis of diabetes, and a case is one "
    "whose HbA1c is 6.5% or more.",
    "nhanes_stages": "Diabetes is diagnosed, or an HbA1c of 6.5% or more. Among the others, "
    "prediabetes is an HbA1c of 5.7% or more. Treatment may have changed the measurements.",
}
COLUMN_TITLES = {
    "sex": "Sex",
    "age": "Age (years)",
    "ethnicity": "Ethnicity",
    "bmi": "BMI (kg/m²)",
    "waist": "Waist (cm)",
    "systolic": "Systolic BP (mmHg)",
    "diastolic": "Diastolic BP (mmHg)",
    "hdl": "HDL cholesterol (mg/dL)",
    "cholesterol": "Total cholesterol (mg/dL)",
    "vigorous_activity": "Vigorous activity",
    "moderate_activity": "Moderate activity",
    "ever_smoked": "Ever smoked",
}


def read_bundled(data: Data) -> Table:
    """Read the bundled table that `data.name` selects, a key of `BUNDLED_TABLES`."""
    table = readers.read_table(data.model_copy(update={"path": NHANES}))
    if data.name == "nhanes_screening":
        undiagnosed = pd.read_csv(DIAGNOSIS_PATH)["diagnosed"] == 0
        table = replace(table, cells=table.cells[undiagnosed].reset_index(drop=True))
    if data.name == "nhanes_stages":
        is_prediabetic = pd.read_csv(DIAGNOSIS_PATH)["hba1c"] >= 5.7
        diabetes = table.cells["diabetes"]
        stages = np.select(
            [diabetes.astype(int) == 1, is_prediabetic], ["diabetes", "prediabetes"], "normal"
        )
        table = replace(table, cells=table.cells.drop(columns="diabetes").assign(stage=stages))
    return replace(table, labels=COLUMN_TITLES, notes=(*table.notes, BUNDLED_TABLES[data.name]))
