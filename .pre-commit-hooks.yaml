# pip builds the tool once, which takes Rust. To use a released wheel instead, see docs/commands.md.
- id: rapids-recipegen-check
  name: packaging matches repos.yaml
  description: Fails, with a diff, if applying the manifest to this checkout would change it.
  entry: rapids-recipegen render --checkout . --check
  language: python
  pass_filenames: false
  always_run: true
- id: rapids-recipegen-lint
  name: lint packaging against repos.yaml
  description: Checks the manifest, and this checkout against it. Add --strict to fail on warnings.
  entry: rapids-recipegen lint --checkout .
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
