"""The stable names by which configs refer to built-in designs, learners and pipeline steps.

The names are stored in config.yaml and hashed into run fingerprints, so they never change. When a
class moves or is renamed, only its import path here changes.
"""

DESIGNS = {
    "kfold": "diabetes.designs.shuffled.KFold",
    "holdout": "diabetes.designs.shuffled.Holdout",
    "site": "diabetes.designs.site.BySite",
    "temporal": "diabetes.designs.temporal.Temporal",
}
LEARNERS = {
    "tuned_estimator": "diabetes.learners.estimator.TunedEstimator",
    "blend": "diabetes.learners.blend.Blend",
    "points": "diabetes.learners.points.PointsLearner",
    "existing_score": "diabetes.learners.existing_score.ExistingScore",
}
PIPELINE_STEPS = {
    "standard_preprocessor": "diabetes.preprocessing.encoding.make_standard_preprocessor",
    "knn_quantile_preprocessor": "diabetes.preprocessing.encoding.make_knn_quantile_preprocessor",
    "class_weight": "diabetes.preprocessing.resampling.ClassWeight",
    "smote_enn": "diabetes.preprocessing.resampling.make_smote_enn",
    "smote_tomek": "diabetes.preprocessing.resampling.make_smote_tomek",
    "spline_logistic": "diabetes.learners.splines.SplineLogistic",
    "spline_interactions": "diabetes.learners.splines.InteractingSplines",
    "rank_extra_trees": "diabetes.learners.native.RankedTrees",
    "points_score": "diabetes.learners.points.PointsScore",
}


def get_builtins(key: str) -> dict[str, str]:
    """Return the import path of each stable name that the setting `key` accepts."""
    return {"cv.design": DESIGNS, "model.learner": LEARNERS}.get(key, PIPELINE_STEPS)


def get_stable_name(import_path: str) -> str:
    """Return the stable name of a built-in, or `import_path` itself for any other code."""
    builtins = DESIGNS | LEARNERS | PIPELINE_STEPS
    return next((name for name, path in builtins.items() if path == import_path), import_path)
