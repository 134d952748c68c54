import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain.credentials import MASK, mask

FILLER = "x7Kq" * 30
TOKENS = [
    "ghp_" + FILLER[:36],
    "github_pat_" + FILLER[:22] + "_" + FILLER[:59],
    "glpat-" + FILLER[:20],
    "AKIA" + FILLER[:16].upper(),
    "sk-proj-" + FILLER[:74] + "T3BlbkFJ" + FILLER[:74],
    "sk-ant-api03-" + FILLER[:93] + "AA",
    "sk-souv-" + FILLER[:43],
    "AIza" + FILLER[:35],
    "hf_" + FILLER[:34],
    "xoxb-" + "1234567890-1234567890-" + FILLER[:24],
    "sk_live_" + FILLER[:99],
    "123456789:" + FILLER[:35],
    "eyJ" + FILLER[:17] + ".eyJ" + FILLER[:30] + "." + FILLER[:43],
]


@pytest.mark.parametrize("token", TOKENS)
@pytest.mark.parametrize("text", ["{}", "It is {}. Keep it.", "KEY={}\r\n", "令牌{}吧", "`{}`", "a\n{}"])
def test_a_token_is_masked_whole_and_nothing_else_is(token, text):
    assert mask(text.format(token)) == text.format(MASK)
    as_json = json.dumps({"text": text.format(token)}, ensure_ascii=False)
    assert json.loads(mask(as_json)) == {"text": text.format(MASK)}


def test_secrets_that_are_known_by_their_surroundings():
    begin, end = (f"-----{word} OPENSSH PRIVATE KEY-----" for word in ("BEGIN", "END"))
    assert mask(f"Mine:\n{begin}\n{FILLER}\nab==\n{end}\nThanks") == f"Mine:\n{MASK}\nThanks"
    assert mask(f"{begin}\n{FILLER}\nand so on") == f"{MASK}\nand so on"
    assert mask("postgres://anna:hunter2@db.example/x") == f"postgres://anna:{MASK}@db.example/x"
    assert mask(f"aws_secret_access_key = {FILLER[:40]}") == f"aws_secret_access_key = {MASK}"


@pytest.mark.parametrize(
    "text",
    [
        "message-0c0b68c1-9f3e-4a57-8d3c-5b1f0e6a7d42",
        "commit 209a7815c1d5f4b3e8a9f0d2c6b7e4a1f3d5c8b9",
        "https://example.com:8443/a/b?c=d@e",
        "a task-" + FILLER[:40],
        "Donaudampfschifffahrtsgesellschaft",
    ],
)
def test_ids_hashes_and_long_words_stay(text):
    assert mask(text) == text


def test_a_token_that_was_there_already_stays():
    assert mask(" ".join(TOKENS[:2]), already_in=f"mine: {TOKENS[0]}") == f"{TOKENS[0]} {MASK}"


@given(st.lists(st.sampled_from([*TOKENS, "tea", "été", "4", "https://example.com/"])))
def test_masking_twice_changes_nothing_more(words):
    masked = mask(" ".join(words))
    assert masked == mask(masked) == " ".join(MASK if word in TOKENS else word for word in words)
