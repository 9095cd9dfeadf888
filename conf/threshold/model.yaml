method: model
