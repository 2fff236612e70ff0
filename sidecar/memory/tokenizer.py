"""Splitting text into words, and stemming them, for both `likeness` and the search index.

A change to `WORD`, `CJK_RUN` or `stem` needs a new `FORMAT` in `search/segments.py`.
"""

import re
import threading

import Stemmer

_HAN_AND_KANA = "\u3040-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003ffff"
_CJK = f"{_HAN_AND_KANA}\uac00-\ud7af"
_LETTER = rf"[^\W{_CJK}]"
CJK_RUN = re.compile(f"[{_CJK}]+")
# Joined by single marks, as in src/auth_utils.py, v1.2.3, std::vector or don't, and maybe ending as C++ does.
WORD = re.compile(rf"{_LETTER}++(?:(?:[-./\\:@'’]|::){_LETTER}++)*+(?:(?:\+\+|#)(?!{_LETTER}))?")
_ASCII_WORD = re.compile(WORD.pattern.replace(_LETTER, r"\w"), re.ASCII)
_PLAIN_WORD = re.compile(rf"[{_HAN_AND_KANA}]|[^\W_{_HAN_AND_KANA}]+[+#]*")

STEMMER_VERSION = Stemmer.version()
_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def word_pattern(text: str) -> re.Pattern[str]:
    """`WORD`, or for ASCII text the same at twice the speed."""
    return _ASCII_WORD if text.isascii() else WORD


def plain_words(text: str) -> list[str]:
    """In order. Unlike `WORD`, it splits at every mark, and each Han or kana character is a word."""
    return _PLAIN_WORD.findall(text)


def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))
