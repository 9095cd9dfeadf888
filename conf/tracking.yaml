tracking:
  uri: null  # else MLFLOW_TRACKING_URI, else mlflow.db in the working directory
  experiment: diabetes
