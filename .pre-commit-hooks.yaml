- id: opwright-check
  name: opwright check
  description: Report the mistakes in each pack whose files changed.
  entry: opwright check
  language: python
  files: (^|/)(ops|backward|op_version|functions)\.yaml$
  require_serial: true

- id: opwright-diff
  name: opwright diff
  description: Refuse a change to a pack that breaks something and has no checkpoint.
  entry: opwright diff
  args: [HEAD, .]
  language: python
  files: (^|/)(ops|backward|op_version)\.yaml$
  pass_filenames: false
