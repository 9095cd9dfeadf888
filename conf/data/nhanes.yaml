defaults:
  - file
  - _self_

target: diabetes
subgroups: [sex, ethnicity, {age: [40, 60]}]
