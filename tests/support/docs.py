"""The code examples in the documentation."""

import re

from tests.support.paths import ROOT


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
