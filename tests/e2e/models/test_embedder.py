import psutil

from tests.support.search import Memory


def test_the_default_model_is_loaded_when_first_needed_and_knows_meanings(new_stack, script):
    stack = new_stack(SOUVERAINE_MEMFS__EMBEDDING=None)
    memory = Memory(stack.http(), model=script.handle)
    libraries = [each.path for each in psutil.Process(stack.pids()["memfs"]).memory_maps()]
    assert not [path for path in libraries if "onnxruntime" in path or "numpy" in path]
    for text in (
        "Ada's daughter is allergic to peanuts",
        "The boiler was serviced in March",
        "Bo plays chess",
    ):
        memory.archive(text)
    memory.settle(170)
    assert memory.passages("heating maintenance")[0] == "The boiler was serviced in March"
    assert memory.notice is None
    memory.say("How do I reverse a linked list?")
    assert "Recalled" not in script.requests[-1].last
    memory.say("Does her child have any food allergies?")
    assert "peanuts" in script.requests[-1].last
    assert "chess" not in script.requests[-1].last
