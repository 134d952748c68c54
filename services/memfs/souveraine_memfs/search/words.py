"""Splits text into search words. Queries pass through here too, so none is ever read as FTS syntax."""

import re
import unicodedata
from functools import cache
from itertools import pairwise

import stop_words  # type: ignore[import-untyped]

MAX_QUERY_WORDS = 48

_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# Thai, Lao, Burmese, Khmer, kana and Han put no spaces between words, and Korean joins particles to them.
_UNSPACED = f"\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\uac00-\ud7a3{_HAN}"
_INDIC_MARKS = "\u0900-\u0963\u0971-\u0dff"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_RUN = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{_INDIC_MARKS}])+|[{_EMOJI}])")
_WORD_BY_ITSELF = re.compile(f"[{_HAN}\uac00-\ud7a3]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# The soft hyphen and the joiners, which typesetting leaves inside words.
_UNSEEN = str.maketrans("", "", "\u00ad\u200d\u2060\ufeff")
_COMMON = """
a about after again all also am an and any are as at be because been before being both but by can could d
did didn do does doesn doing don during each for from had has have having he her here hers him his how i if
in into is isn it its just ll m me more most my no nor not now of off on once only or other our out over own
re s same she should so some such t than that the their them then there these they this those through to too
under until up us ve very was wasn we were what when where which while who whom whose why will with would you
your hello hey hi ok okay please thank thanks yeah yes
的 了 是 在 我 你 他 她 它 们 吗 呢 吧 和 有 这 那 什 么 什么 私 何 です ます した すか
"""
_SMALL_TALK = """
afternoon anything bye cool evening explain fine get give go going good goodbye great help know let like make
morning need nice really remember remind said say show something sorry sure tell thing think time want well
write else many much since 你好 好 谢谢 谢
"""
_STOP_WORDS = frozenset(_COMMON.split())
_NO_TOPIC = _STOP_WORDS.union(_SMALL_TALK.split())


def words_of(text: str) -> list[str]:
    """The words, without case or accents. Unspaced scripts give each character pair and ideograph."""
    if text.isascii():
        return re.findall("[a-z0-9]+", text.lower())
    folded = unicodedata.normalize("NFKD", text.translate(_UNSEEN)).casefold()
    bare = _ACCENTS.sub("", folded).translate(_PLAIN_LETTERS)
    words: list[str] = []
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFC", bare)):
        if len(unspaced) > 1:
            words += [*map("".join, pairwise(unspaced)), *_WORD_BY_ITSELF.findall(unspaced)]
        else:
            words.append(word or unspaced)
    return words


def keywords_of(words: list[str], *, chatting: bool = False) -> list[str]:
    """The distinct words without stop words. With `chatting`, small talk is dropped too."""
    idle = _NO_TOPIC if chatting else _STOP_WORDS
    distinct = set(words)
    # Only the text's own language counts, since one language's stop word is another's noun.
    foreign = max((distinct & each for each in _foreign_stop_words()), key=len)
    if len(foreign - _STOP_WORDS) > max(1, len(distinct & _STOP_WORDS)):
        idle |= foreign
    return [word for word in dict.fromkeys(words) if word not in idle][:MAX_QUERY_WORDS]


@cache
def _foreign_stop_words() -> list[frozenset[str]]:
    """One set for each language but English. Phrases are left out."""
    languages = sorted(set(stop_words.AVAILABLE_LANGUAGES) - {"english"})
    lists = (stop_words.get_stop_words(language, cache=False) for language in languages)
    return [
        frozenset(
            words[0] for entry in each if (words := words_of(entry)) and (len(entry) < 3 or not words[1:])
        )
        for each in lists
    ]
