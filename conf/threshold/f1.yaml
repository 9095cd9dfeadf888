method: f1
