"""Upgrade a config of format 1 or 2, whether a run stored it or a user wrote it."""

from typing import Any

CODE_KEYS = ("_target_", "learner", "design")
# Import paths as they were released. They are data: do not update them when the code moves.
RELEASED_IMPORT_PATHS = {
    "diabetes.core.preprocessing.standard": "standard_preprocessor",
    "diabetes.core.preprocessing.knn_quantile": "knn_quantile_preprocessor",
    "diabetes.core.resampling.ClassWeight": "class_weight",
    "diabetes.core.resampling.smote_enn": "smote_enn",
    "diabetes.core.resampling.smote_tomek": "smote_tomek",
    "diabetes.designs.kfold.KFold": "kfold",
    "diabetes.designs.holdout.Holdout": "holdout",
    "diabetes.designs.site.BySite": "site",
    "diabetes.designs.temporal.Temporal": "temporal",
    "diabetes.learners.estimator.TunedEstimator": "tuned_estimator",
    "diabetes.learners.blend.Blend": "blend",
    "diabetes.learners.points.learner.PointsLearner": "points",
    "diabetes.learners.existing_score.ExistingScore": "existing_score",
    "diabetes.learners.steps.preprocessing.standard": "standard_preprocessor",
    "diabetes.learners.steps.preprocessing.knn_quantile": "knn_quantile_preprocessor",
    "diabetes.learners.steps.resampling.ClassWeight": "class_weight",
    "diabetes.learners.steps.resampling.smote_enn": "smote_enn",
    "diabetes.learners.steps.resampling.smote_tomek": "smote_tomek",
    "diabetes.learners.classifiers.splines.SplineLogistic": "spline_logistic",
    "diabetes.learners.classifiers.splines.InteractingSplines": "spline_interactions",
    "diabetes.learners.classifiers.forest.RankedTrees": "rank_extra_trees",
    "diabetes.learners.points.learner.PointsScore": "points_score",
}


def upgrade_config(node: Any, key: str = "") -> Any:
    """Return `node`, the value of `key`, with built-ins named by their stable names.

    A config has no format number, so a current one must pass through unchanged.
    """
    if isinstance(node, dict):
        return {child_key: upgrade_config(child, child_key) for child_key, child in node.items()}
    if isinstance(node, list):
        return [upgrade_config(child) for child in node]
    if key in CODE_KEYS and isinstance(node, str):
        return RELEASED_IMPORT_PATHS.get(node, node)
    return node
