"""Whether a person asks, in English or Chinese, that something be remembered or forgotten."""

import re
from typing import Literal

from sidecar.memory.likeness import overlap, terms

_CLAUSE = re.compile(r"[^.!?;\n。！？；]+(?:\.\w[^.!?;\n。！？；]*)*[?？]?")
# An order starts a clause, or follows a polite word. "I always forget flags" is no order.
_LEAD = (
    r"(?:^|[,:，：]|\b(?:please|pls|and|also|now|then|just|so|(?:can|could|will|would) you|you (?:can|should|must)|"
    r"you to)\b)\s*(?:always )?"
)
_HAN_LEAD = r"(?:^|[,:，：\s]|请你?|帮我|给我|麻烦你?|你[要得]?|一定要|务必|以后|另外|还有)"
_REMEMBER = re.compile(
    rf"{_LEAD}(?:remember\b(?! (?:when|how|what|where|why|who)\b.*\?)|memori[sz]e\b|keep in mind|"
    r"(?:make|take) a note|note (?:that|down)|"
    r"(?:save|add|write|store|put)\b.{0,40}\b(?:to|in|into) (?:\w+ )?memory\W*(?:$|:|that))"
    r"|\b(?:don['’]?t|do not|never) forget"
    rf"|(?<![没不])记住(?!了)|{_HAN_LEAD}(?:记得|记一?下|记好|记着)|[别勿]忘|不要忘|(?:写入|存入|保存[到进]?|加入|记到)记忆",
    re.IGNORECASE,
)
_FORGET = re.compile(
    rf"{_LEAD}(?:forget\b(?! (?:about )?it\W*$)|(?:stop|don['’]?t|do not) remember|"
    r"(?:remove|delete|erase|drop)\b.{0,60}\bfrom (?:\w+ )?memory|"
    r"(?:clear|wipe|erase|delete) (?:all )?(?:of )?(?:your|my|the project) memor)"
    rf"|(?<![别要我会总常易是])忘掉|{_HAN_LEAD}忘记(?!了)|忘了.{{0,20}}吧|从记忆[中里]?(?:删|移除|去掉|清除)|(?:不要|别|不用)再?记|"
    r"(?:删除|删掉|清空|清除).{0,30}记忆|把.{0,30}记忆.{0,20}(?:删|清空|清除)",
    re.IGNORECASE,
)
_HAN_QUESTION = re.compile(r"还记得|记不记得|记得.*[吗么?？]\s*$|记住.*了[吗没]")
_SWEEPING = re.compile(r"(?i)\b(?:everything|all|whole|entire|clear|wipe)\b|所有|全部|一切|清空")
_ORDER_WORDS = frozenset(
    terms(
        "forget remove delete erase clear wipe everything all whole entire memory you your know have saved about from"
    )
    + terms("remember stored me project global 忘掉忘记删除清空所有全部一切记忆关于项目全局你住")
)


def request_in(text: str) -> Literal["remember", "forget"] | None:
    if _forgetting(text):
        return "forget"
    asked = any(_REMEMBER.search(clause) and not _HAN_QUESTION.search(clause) for clause in _clauses(text))
    return "remember" if asked else None


def asks_to_forget(text: str, entry: str) -> bool:
    """Whether `text` asks to forget this very entry, or everything."""
    for clause in _forgetting(text):
        subject = " ".join(term for term in terms(clause) if term not in _ORDER_WORDS)
        if overlap(subject, entry) >= 0.3 if subject else _SWEEPING.search(clause):
            return True
    return False


def _forgetting(text: str) -> list[str]:
    return [clause for clause in _clauses(text) if _FORGET.search(clause)]


def _clauses(text: str) -> list[str]:
    """A request stands at the start or the end of a message, not deep inside what was pasted."""
    ends = text if len(text) < 4000 else f"{text[:2000]}\n{text[-2000:]}"
    return [clause.strip() for clause in _CLAUSE.findall(ends)]
