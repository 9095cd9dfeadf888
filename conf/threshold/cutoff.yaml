# For model=score: flag this value of the score, and every value of higher risk.
method: cutoff
value: null  # a number or a label; by default the score's mean, which uses no outcome
