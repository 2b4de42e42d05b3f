"""Prints the versions that fit each spec, as conda's MatchSpec or packaging reads it."""

import json
import sys
import warnings

from conda.models.match_spec import MatchSpec
from packaging.requirements import Requirement


def fitting(reader, spec, versions):
    if reader == "pip":
        fits = Requirement(f"demo {spec}").specifier.contains
    else:
        parsed = MatchSpec(f"demo {spec}").version
        fits = parsed.match if parsed else lambda _: True
    return [version for version in versions if fits(version)]


warnings.simplefilter("ignore")
with open(sys.argv[1]) as file:
    asked = json.load(file)
json.dump([fitting(reader, spec, asked["versions"]) for reader, spec in asked["specs"]], sys.stdout)
