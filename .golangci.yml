version: "2"

run:
  tests: true

linters:
  # errcheck, govet, ineffassign, staticcheck and unused.
  default: standard
  # Those that find bugs or dead code. Style is left to gofmt and the reader.
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - fatcontext
    - gocheckcompilerdirectives
    - gocritic
    - makezero
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - unconvert
    - unparam
    - wastedassign
  settings:
    gocritic:
      disable-all: true
      enabled-checks:
        - argOrder
        - badCall
        - badCond
        - badLock
        - badRegexp
        - caseOrder
        - dupArg
        - dupBranchBody
        - dupCase
        - dupSubExpr
        - exitAfterDefer
        - mapKey
        - offBy1
        - uncheckedInlineErr
        - weakCond
    govet:
      enable:
        - nilness
        - unusedwrite
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      # Unchecked errors from Close, Flush, os.Remove and printing.
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
