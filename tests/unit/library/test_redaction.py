import html
import json
import random
import unicodedata
from urllib.parse import quote

import pytest
import yaml

from souveraine.domain.redaction import MAX_CHARACTERS, Redaction
from souveraine.errors import Invalid, TooLarge

SECRETS = [
    "Crohn's disease",
    "Müllerstraße 12",
    'the "blue" door',
    "用户住在成都",
    "मधुमेह",
    "Σίσυφος",
    "p<ss&w_rd 😀 42",
    "C:\\new\\tax",
    "HIV",
]
SPELLINGS = [
    str,
    str.upper,
    str.lower,
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(json.dumps(text))[3:-3],
    lambda text: yaml.safe_dump(text, default_style="'", allow_unicode=True).strip(),
    lambda text: yaml.safe_dump(text, default_style='"').strip(),
    html.escape,
    quote,
    lambda text: f"**{text}**",
    lambda text: text.replace("_", "\\_").replace("<", "\\<"),
    lambda text: text.replace(" ", "\n> "),
    lambda text: text.replace(" ", "\u00a0 ").replace("'", "\u2019"),
]


@pytest.mark.parametrize("seed", range(20))
def test_exactly_the_sentences_that_hold_it_go(seed):
    chance = random.Random(seed)
    for _ in range(25):
        secret, text, innocent = chance.choice(SECRETS), "", []
        for number in range(chance.randrange(1, 12)):
            if chance.random() < 0.3:
                text += f"Private {chance.choice(SPELLINGS)(secret)} matter."
            else:
                innocent.append(
                    chance.choice(["Archive {} is 100% fine.", "第{}句。", "Q&A {}?"]).format(number)
                )
                text += innocent[-1]
            text += chance.choice([" ", "\n", "\n\n", "\r\n", "\n- "])
        redaction = Redaction([chance.choice([str, str.upper, str.lower])(secret)])
        if "\\" in secret:  # An escape depends on its letter's case.
            redaction = Redaction([secret])
        cleaned = redaction.remove(text)
        assert redaction.matches(text) == ("Private" in text), text
        assert cleaned.replace("- ", " ").split() == " ".join(innocent).split(), text
        assert not redaction.matches(cleaned)
        assert cleaned == text or "Private" in text


@pytest.mark.parametrize("seed", range(10))
def test_no_match_is_ever_left(seed):
    chance = random.Random(seed)
    parts = [
        "ab",
        "cd",
        "AB",
        " ",
        "\n",
        ". ",
        "\\",
        "\\n",
        "&amp;",
        "%",
        '"',
        "[",
        "]",
        "- ",
        "\u0301",
        "12. ",
    ]
    for _ in range(300):
        redaction = Redaction([chance.choice(["ab cd", "ab. cd", "ab", "12", "cd&ab"])])
        text = "".join(chance.choices(parts, k=chance.randrange(30)))
        assert not redaction.matches(redaction.remove(text))
        assert not redaction.matches(redaction.remove_lines(text))


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("- I live in Graz. I like tea.\n", "- I like tea.\n"),
        ("Hello.\nI live in Graz.", "Hello."),
        ("# Facts\n- [2026-01-02] Moved. Lives in Graz.\n- Tea\n", "# Facts\n- Tea\n"),
        ("Cows graze.", "Cows graze."),
        ("我住在Graz。我喜欢茶。", "我喜欢茶。"),
        ('{"a": ["Graz", "x"], "b": "Hi. In Graz.", "Graz": 1}', '{"a": ["x"], "b": "Hi."}'),
    ],
)
def test_the_rest_keeps_its_form(text, cleaned):
    assert Redaction(["graz."]).remove(text) == cleaned


def test_a_name_matches_without_the_punctuation():
    redaction = Redaction(["Dr. O'Neil", "HIV"])
    assert redaction.matches_name("call-dr-o-neil") and redaction.matches_name("my_hiv_test")
    assert not redaction.matches_name("archive")


def test_limits():
    assert Redaction([]).remove("Anything.") == "Anything."
    for vague in ("", " . ", "a", "**"):
        with pytest.raises(Invalid):
            Redaction([vague])
    with pytest.raises(TooLarge):
        Redaction(["a" * (MAX_CHARACTERS + 1)])
