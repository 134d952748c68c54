"""Splits text into the tokens of a SentencePiece unigram model, exactly as SentencePiece does.

Its own processor holds the default model's 250,000 pieces in 35 MB. Here they are 4 MB of sorted digests.
"""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sentencepiece import SentencePieceNormalizer
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

_UNKNOWN_PENALTY = 10
_SPACE = "\u2581"
_NO_CHARACTER = 0x110000


class Tokenizer:
    def __init__(self, path: Path) -> None:
        model = ModelProto.FromString(path.read_bytes())
        self._unknown: int = model.trainer_spec.unk_id
        self._longest: int = model.trainer_spec.max_sentencepiece_length
        self._normalizer = SentencePieceNormalizer(
            model_proto=ModelProto(normalizer_spec=model.normalizer_spec).SerializeToString(),
            add_dummy_prefix=model.normalizer_spec.add_dummy_prefix,
            escape_whitespaces=model.normalizer_spec.escape_whitespaces,
            remove_extra_whitespaces=model.normalizer_spec.remove_extra_whitespaces,
        )
        normal = ModelProto.SentencePiece.NORMAL
        pieces = np.fromiter(
            ((each.piece, each.score, n) for n, each in enumerate(model.pieces) if each.type == normal),
            [("text", f"U{self._longest}"), ("score", np.float32), ("number", np.int32)],
        )
        # A digest adds up each character times its place's weight, so a running sum gives every prefix's.
        self._weights = np.array(
            [pow(0x9E3779B97F4A7C15, n + 1, 2**64) for n in range(self._longest)], np.uint64
        )
        characters = pieces["text"][:, None].view(np.uint32)
        digests = sum(column * weight for column, weight in zip(characters.T, self._weights, strict=True))
        order = np.argsort(digests)
        self._digests = np.take(digests, order)
        self._scores, self._numbers = pieces["score"][order], pieces["number"][order]
        self._unknown_score = self._scores.min() - np.float32(_UNKNOWN_PENALTY)

    def encode(self, text: str) -> list[int]:
        """The numbers of the likeliest pieces. A run of unknown characters is one piece."""
        text = self._normalizer.normalize(text)
        best = [np.float32(0), *[np.float32(-np.inf)] * len(text)]
        last_piece = [(0, 0)] * len(best)
        for start, end, score, number in self._pieces_in(text):
            if (total := best[start] + score) > best[end]:
                best[end], last_piece[end] = total, (start, number)
        numbers: list[int] = []
        end = len(text)
        while end:
            end, number = last_piece[end]
            if number != self._unknown or numbers[-1:] != [number]:
                numbers.append(number)
        return numbers[::-1]

    def _pieces_in(self, text: str) -> "zip[tuple[int, int, np.float32, int]]":
        """Each piece's start, end, score and number, in the order of their starts."""
        characters = np.array(
            [*(ord(each) or _NO_CHARACTER for each in text), *[_NO_CHARACTER] * self._longest]
        )
        windows = sliding_window_view(characters.astype(np.uint64), self._longest)[:-1]
        digests = (windows * self._weights).cumsum(axis=1)
        # A piece has a space only at its start.
        ended = (windows == ord(_SPACE)) | (windows == _NO_CHARACTER)
        ended[:, 0] = False
        starts, extras = np.nonzero(ended.cumsum(axis=1) == 0)
        digests = digests[starts, extras]
        rows = np.searchsorted(self._digests, digests).clip(max=len(self._digests) - 1)
        known = self._digests[rows] == digests
        usable = known | (extras == 0)
        starts, extras, rows, known = starts[usable], extras[usable], rows[usable], known[usable]
        scores = np.where(known, self._scores[rows], self._unknown_score)
        numbers = np.where(known, self._numbers[rows], self._unknown)
        return zip(starts.tolist(), (starts + extras + 1).tolist(), scores, numbers.tolist(), strict=True)
