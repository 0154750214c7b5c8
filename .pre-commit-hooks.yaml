- id: shunter-check
  name: shunter check
  description: Find mistakes in an HTCondor-CE job router configuration.
  entry: shunter check
  language: python
  # Any changed file stands for its whole folder, so one process must see all the names.
  files: (^|/)config\.d/[^/]+$
  require_serial: true
