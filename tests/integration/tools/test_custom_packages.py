import io
import json
import shutil
import zipfile

import pytest
from letta_client import BadRequestError

from souveraine.local.programs import cache_dir

SOURCE = "def NAME():\n    import greeter\n    return greeter.WORD"


def wheel(name, version, code, requires=""):
    info, content = f"{name}-{version}.dist-info", io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(f"{name}.py", code)
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return f"{name}-{version}-py3-none-any.whl", content.getvalue()


@pytest.fixture
def index(open_site):
    files = [
        wheel("greeter", "1.0", "from words import WORD", "Requires-Dist: words\n"),
        wheel("greeter", "2.0", "WORD = 'newer'"),
        wheel("words", "1.0", "WORD = 'hello'"),
        ("unbuilt-1.0.tar.gz", b""),
    ]
    for project in ("greeter", "words", "unbuilt"):
        links = "".join(f'<a href="/{name}">{name}</a>' for name, _ in files if name.startswith(project))
        open_site.pages[f"/simple/{project}/"] = (200, {"Content-Type": "text/html"}, links.encode())
    open_site.pages |= {f"/{name}": (200, {}, content) for name, content in files}
    return open_site


@pytest.mark.timeout(600)
def test_requirements_are_installed_once_where_allowed(new_stack, holding, index, name, tmp_path):
    cache = tmp_path / "cache/souveraine"
    cache.mkdir(parents=True)
    (cache / "programs").symlink_to(cache_dir() / "programs")
    stack = new_stack(
        XDG_CACHE_HOME=str(cache.parent),
        PIP_CONFIG_FILE="/dev/null",
        PIP_EXTRA_INDEX_URL=None,
        PIP_INDEX_URL=f"{index.url}/simple",
        SOUVERAINE_TOOLS__PIP_PACKAGES=json.dumps(["Greeter", "unbuilt"]),
    )
    tools = stack.letta().with_options(timeout=300).tools
    pinned = [{"name": "greeter", "version": "1.0"}]
    tools.create(source_code=SOURCE.replace("NAME", "first"), pip_requirements=pinned)
    asked = len(index.seen)
    tool_agent = holding(SOURCE, on=stack, pip_requirements=pinned)
    assert tool_agent.call(name) == "hello"
    assert len(index.seen) == asked
    for requirements, reason in (
        ([], "needs greeter"),
        (["words"], "may not install words"),
        (["unbuilt"], "from wheels"),
    ):
        with pytest.raises(BadRequestError, match=reason):
            tools.create(source_code=SOURCE, pip_requirements=[{"name": one} for one in requirements])
    assert not any(path.endswith(".tar.gz") for _, path in index.seen)
    assert not list(cache.glob("tool-packages/*.draft"))
    # As on another worker's machine.
    shutil.rmtree(cache / "tool-packages")
    ran = stack.letta().with_options(timeout=300).agents.tools.run(name, agent_id=tool_agent.agent.id)
    assert ran.func_return == "hello"
