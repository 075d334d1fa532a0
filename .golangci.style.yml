# The style checks, which bind only the lines that were added or changed since the commit below. A file that was
# moved keeps its old lines. .golangci.yml holds the checks for all code, and make lint runs both.
version: "2"

linters:
  default: none
  enable:
    - gocritic
    - lll
  settings:
    gocritic:
      disable-all: true
      enabled-checks: [ruleguard]
      settings:
        ruleguard:
          rules: "${base-path}/tests/lint/style.go"
          failOn: all
    lll:
      line-length: 120
      tab-width: 4

issues:
  new-from-rev: 59b5f5663e90226edb4f0289d32a258906fe3a14
  uniq-by-line: false
  max-issues-per-linter: 0
  max-same-issues: 0
