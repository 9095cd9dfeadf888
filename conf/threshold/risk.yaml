method: risk
value: 0.2
