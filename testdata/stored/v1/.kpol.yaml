# Each key is a long flag of kpol. Paths are relative to this file.
version: 1
policy:
  - "policies"
resource:
  - .
baseline: .kpol-baseline.yaml
