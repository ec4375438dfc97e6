"""Print the lowest declared version of what the stores and their tests need, for pip."""

import tomllib
from pathlib import Path

# The stored samples hold documents, tokens and webhooks too.
EXTRAS = ("documents", "postgres", "s3", "testing", "web", "webhooks")

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for each in [*project["dependencies"], *(each for name in EXTRAS for each in extras[name])]:
    print(each.replace(">=", "=="))
