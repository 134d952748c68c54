import psutil

from tests.support.search import Memory
from tests.support.waiting import wait_until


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

    def recalls_by_meaning():
        memory.say("Does her child have any food allergies?")
        return "peanuts" in script.requests[-1].last

    # Keywords stand in for a query's vector that is late, as on a busy machine.
    wait_until(recalls_by_meaning, 60)
    assert "chess" not in script.requests[-1].last


def test_the_default_model_recalls_in_any_language_and_not_for_small_talk(new_stack, script):
    memory = Memory(new_stack(SOUVERAINE_MEMFS__EMBEDDING=None).http(), model=script.handle)
    for text in (
        "Mein Name ist Anna Berger.",
        "我对青霉素过敏。",
        "Guten Morgen, wie geht es dir?",
        "谢谢，很有帮助！",
    ):
        memory.bring(text)
    memory.settle(170)

    def recalled(text, *before):
        path = f"/v1/conversations/{(conversation := memory.conversation())}"
        if before:
            memory.bring(*before, conversation=conversation)
        memory.post(f"{path}/messages", input=text, streaming=False)
        memory.http.delete(path).raise_for_status()
        memory.settle()
        return script.requests[-1].last.partition("Recalled from memory:")[2]

    # A turn goes on without recall that is late, or with keywords alone, as on a busy machine.
    wait_until(lambda: "Anna" in recalled("Wie heiße ich?"), 60)
    wait_until(lambda: "青霉素" in recalled("Am I allergic to anything?"), 60)
    wait_until(lambda: "青霉素" in recalled("And since when?", "I react to penicillin."), 60)
    for text in ("Guten Morgen!", "非常感谢！", "¿Qué tal?", "黑洞是怎么形成的？", "And since when?"):
        wait_until(lambda text=text: not recalled(text), 60)
    memory.bring("Hi", "OK.", "lol", "x = foo(bar)", "I drive a Volvo")
    memory.settle(170)
    assert memory.texts("xqzvw")
    for nonsense in ("xqzvw", "qqqqq", "blorptang", "kjsdhf lkj", "zeppelin"):
        assert memory.texts(nonsense, only_matches=True) == [], nonsense
    assert memory.texts("car", only_matches=True) == ["I drive a Volvo"]
    assert memory.texts("food allergy", only_matches=True) == ["我对青霉素过敏。"]
