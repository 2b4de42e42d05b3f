# pip builds the tool once, which takes Rust. To use a released wheel instead, see docs/reference/ci.md.
- id: rapids-recipegen
  name: no new packaging mistakes
  description: Fails for mistakes that this commit adds, and lets a consistent hand edit through.
  entry: rapids-recipegen lint --checkout . --strict --base HEAD
  language: python
  pass_filenames: false
  always_run: true
- id: rapids-recipegen-check
  name: packaging matches repos.yaml
  description: Fails, with a diff, if applying the manifest to this checkout would change it.
  entry: rapids-recipegen render --checkout . --check --tracked
  language: python
  pass_filenames: false
  always_run: true
- id: rapids-recipegen-lint
  name: lint packaging against repos.yaml
  description: Checks the manifest, and this checkout against it. Add --strict to fail on warnings.
  entry: rapids-recipegen lint --checkout . --tracked
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
