defaults:
  - new_table
  - _self_

explain: false  # add each column's contribution to the log-odds
output: risks.csv
