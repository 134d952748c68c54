"""The README's platforms are those that the locked dependencies have wheels for."""

import re
import runpy
import tomllib

import pytest
from packaging.specifiers import SpecifierSet
from packaging.tags import cpython_tags, mac_platforms
from packaging.utils import parse_wheel_filename

from tests.support.paths import ROOT

BOOTSTRAP = runpy.run_path(str(ROOT / "scripts/bootstrap"))
OLDEST, NEWEST = BOOTSTRAP["PYTHONS"][0], BOOTSTRAP["PYTHONS"][-1]


def glibc(machine):
    return [f"manylinux1_{machine}", *(f"manylinux_2_{minor}_{machine}" for minor in range(5, 29))]


def test_the_readme_the_package_and_the_installer_name_the_same_pythons():
    allowed = SpecifierSet(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"])
    assert [minor for minor in range(30) if f"3.{minor}.0" in allowed] == list(BOOTSTRAP["PYTHONS"])
    assert re.search(rf"Python 3\.{OLDEST}\sto\s3\.{NEWEST}", (ROOT / "README.md").read_text())


@pytest.mark.parametrize("minor", BOOTSTRAP["PYTHONS"])
@pytest.mark.parametrize(
    "platforms",
    [glibc("x86_64"), glibc("aarch64"), list(mac_platforms((15, 0), "arm64"))],
    ids=["linux x86-64", "linux arm64", "macos"],
)
def test_every_compiled_dependency_has_a_wheel(minor, platforms):
    fitting = {*map(str, cpython_tags((3, minor), [f"cp3{minor}"], platforms))}
    fitting |= {f"py3-none-{platform}" for platform in (*platforms, "any")}
    tags = {}
    for package in tomllib.loads((ROOT / "uv.lock").read_text())["package"]:
        for wheel in package.get("wheels", ()):
            found = parse_wheel_filename(wheel["url"].rpartition("/")[2])[3]
            tags.setdefault(package["name"], set()).update(map(str, found))
    only_windows = {name for name, found in tags.items() if all("-win" in tag for tag in found)}
    assert {name for name, found in tags.items() if not found & fitting} == only_windows


@pytest.mark.parametrize(
    ("system", "machine", "version", "fits"),
    [
        ("Linux", "x86_64", "2.28", True),
        ("Linux", "aarch64", "2.41", True),
        ("Darwin", "arm64", "26.1", True),
        ("Linux", "x86_64", "2.17", False),
        ("Linux", "x86_64", "", False),
        ("Linux", "armv7l", "2.36", False),
        ("Darwin", "x86_64", "15.5", False),
        ("Darwin", "arm64", "14.7", False),
        ("Windows", "AMD64", "", False),
    ],
)
def test_the_installer_knows_where_it_cannot_work(system, machine, version, fits):
    assert BOOTSTRAP["is_supported"](system, machine, version) == fits
