method: sensitivity
target: 0.9
