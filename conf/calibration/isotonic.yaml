method: isotonic
