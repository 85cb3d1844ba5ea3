version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - exptostd
    - gochecknoinits
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - predeclared
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kpol-dev/kpol]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-serial-runners: true
