import re
import subprocess
import sys
from pathlib import Path

from tests.support.model import Say

ROOT = Path(__file__).parent.parent


def test_the_sdk_example_prints_the_agents_answer(stack, model_server):
    model_server.default.then(
        lambda request: Say("Beans." if "Grows beans." in request.system else "No idea.")
    )
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    program = example.replace("http://127.0.0.1:8283", stack.url)
    assert program != example
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("Beans.", "")


def test_every_page_is_listed_and_every_link_leads_somewhere():
    pages = sorted((ROOT / "docs").glob("*.md"))
    assert [page.name for page in pages if f"docs/{page.name}" not in (ROOT / "README.md").read_text()] == []
    for page in [*ROOT.glob("*.md"), *pages]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
