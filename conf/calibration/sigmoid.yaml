method: sigmoid
