learner: points
_target_: points_score
params:
  max_items: 8
  max_bands: 5  # per item
  max_points: 9  # per item
