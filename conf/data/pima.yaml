defaults:
  - file
  - _self_

target: Outcome
zero_is_missing: [Glucose, BloodPressure, SkinThickness, Insulin, BMI]
