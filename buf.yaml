version: v2
modules:
  - path: proto/api
lint:
  use:
    - STANDARD
