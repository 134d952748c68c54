"""Writes the generated pages. With --check, fails if one of them is out of date."""

import sys
from pathlib import Path

from scripts.reference import cli, letta_fields, letta_sdk, routes, settings

FOLDER = Path(__file__).parents[2] / "docs/reference"
PAGES = {
    "cli.md": cli,
    "letta-fields.md": letta_fields,
    "letta-sdk.md": letta_sdk,
    "routes.md": routes,
    "settings.md": settings,
}

for name, module in PAGES.items():
    notice = f"<!-- scripts/generate writes this page, with {module.__name__}. Do not edit it by hand. -->"
    text = "\n\n".join(part.strip() for part in [notice, *module.page()] if part) + "\n"
    if "--check" not in sys.argv:
        (FOLDER / name).write_text(text)
    elif (FOLDER / name).read_text() != text:
        sys.exit(f"docs/reference/{name} is out of date: run scripts/generate.")
