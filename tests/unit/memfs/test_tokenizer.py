import io
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from souveraine_memfs.search.tokenizer import Tokenizer

STORIES = sorted(Path(__file__).parents[3].glob("benchmarks/data/stories/*.txt"))
LINES = [line for story in STORIES for line in story.read_text(encoding="utf-8").splitlines()]


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    """Ours and SentencePiece's, for a small model of four languages."""
    model, path = io.BytesIO(), tmp_path_factory.mktemp("tokenizer") / "pieces.model"
    SentencePieceTrainer.train(
        sentence_iterator=iter(LINES), model_writer=model, vocab_size=1500, num_threads=1, minloglevel=2
    )
    path.write_bytes(model.getvalue())
    return Tokenizer(path).encode, SentencePieceProcessor(model_file=str(path)).encode


def test_real_text_has_the_tokens_that_sentencepiece_gives(encoders):
    ours, theirs = encoders
    assert [ours(line) for line in LINES[::5]] == [theirs(line) for line in LINES[::5]]


@given(st.text())
@example("")
@example(" the\0 \u2581 <s>  \uff46\uff55\uff4c\uff4c 🦜🦜 ")
def test_any_text_has_the_tokens_that_sentencepiece_gives(encoders, text):
    ours, theirs = encoders
    assert ours(text) == theirs(text)
