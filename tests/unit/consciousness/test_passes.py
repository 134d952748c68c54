from pathlib import Path

from souveraine.domain.passes import PASSES
from souveraine_consciousness import passes


def test_every_pass_folder_is_declared_and_every_declared_pass_has_a_handler():
    handlers = Path(passes.__file__).parent.glob("*/handler.py")
    assert {handler.parent.name for handler in handlers} == {one.folder for one in PASSES}
