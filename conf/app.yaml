defaults:
  - tracking
  - _self_

run: latest
port: 8050
