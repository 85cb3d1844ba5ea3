- id: kpol-apply
  name: kpol apply
  description: Judges the manifests, overlays and charts that a commit affects, as .kpol.yaml says.
  entry: kpol apply --changed
  language: golang
  # Any file may feed a generator or a chart, and lookups need all of them in one run.
  require_serial: true
- id: kpol-lint
  name: kpol lint
  description: Checks the policies and exceptions that a commit affects.
  entry: kpol lint --changed
  language: golang
  require_serial: true
  # Warnings do not fail the hook, and pre-commit would hide them.
  verbose: true
- id: kpol-test
  name: kpol test
  description: Runs the Kyverno and Chainsaw tests of the repository.
  entry: kpol test
  language: golang
  files: \.(ya?ml|json)$
  pass_filenames: false
