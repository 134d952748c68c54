import importlib
import sys

import pytest

from souveraine.runtime.optional_imports import without


@pytest.fixture
def extra(tmp_path, monkeypatch):
    (tmp_path / "an_extra.py").write_text("ANSWER = 42\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield "an_extra"
    sys.modules.pop("an_extra", None)


def test_a_module_is_missing_only_inside_the_block(extra):
    with without(extra), pytest.raises(ImportError):
        importlib.import_module(extra)
    assert importlib.import_module(extra).ANSWER == 42


def test_a_module_that_is_put_off_is_loaded_at_its_first_use(extra):
    with without(extra, until_used=True):
        stand_in = importlib.import_module(extra)
    assert extra not in sys.modules
    assert stand_in.ANSWER == sys.modules[extra].ANSWER


def test_a_module_that_is_loaded_already_stays(extra):
    loaded = importlib.import_module(extra)
    with without(extra):
        assert importlib.import_module(extra) is loaded
    assert sys.modules[extra] is loaded
