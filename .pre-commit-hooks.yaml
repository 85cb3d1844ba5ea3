- id: kpol-apply
  name: kpol apply
  description: Judges the manifests, overlays and charts that a commit affects, as .kpol.yaml says.
  entry: kpol apply --changed
  language: golang
  # Any file may feed a generator or a chart, and lookups need all of them in one run.
  require_serial: true
- id: kpol-test
  name: kpol test
  description: Runs the Kyverno and Chainsaw tests of the repository.
  entry: kpol test
  language: golang
  files: \.(ya?ml|json)$
  pass_filenames: false
