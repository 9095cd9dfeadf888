"""Conversion of fitted estimators to the array-based steps of `inference/`.

The converters read class names and attributes only. They neither import scikit-learn nor call its
methods, so they also accept the records that the migrations read from older models' pickles.
"""
