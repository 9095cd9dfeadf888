_target_: sklearn.dummy.DummyClassifier
params:
  strategy: prior
