"""Finding credentials in text.

A rule finds a place where a credential may stand: after a provider's prefix, in a URL, or after a word such as
"password". The value there must also look like a secret. Prose, placeholders and variable names stay, and so
do hashes and UUIDs that nothing calls a secret.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

# Only so much of a value is judged. This keeps the time linear where many candidates overlap.
_JUDGED = 256
_SHORTEST_PASSWORD = 6
_SHORTEST_TOKEN = 8
_SHORTEST_RANDOM = 10  # anything shorter has too few characters to tell
_SHORTEST_KEY = 16
# Words make up about a third of random letters and digits, and nearly all of a name in camel case.
_WORD_SHARE = 0.65


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


_RUN = _compile(r"[A-Za-z0-9]+")
_WORD = _compile(r"(?=[A-Za-z][a-z]{2})(?:[AEIOUY]|[A-Z]?[a-z]{0,3}[aeiouy])[a-z]*")
_NAME = _compile(r"(?:[A-Za-z][a-z]{0,14}(?:[A-Z][a-z]{2,})*[A-Z]{0,3}|[A-Z]{1,15})\d{0,4}|\w{1,5}")
_DIGITS_APART = _compile(r"\d[A-Za-z]+\d")
_CONSONANTS = _compile(r"[b-df-hj-np-tv-xz]{6}|[B-DF-HJ-NP-TV-XZ]{6}")
_HEX = _compile(r"(?i)[0-9a-f]{16,}")
_UUID = _compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Technical words that have digits: algorithms, encodings, versions and amounts.
_TERM = _compile(
    r"(?i)(?<![a-z0-9])(?:(?:"
    r"(?:aes|argon|base|blake|chacha|crc|curve|ed|fido|hmac|int|iso|md|oauth|pbkdf|pkcs|poly|rfc|rsa|secp|sha|sm"
    r"|tls|uint|utf|uuidv?|varchar|[hrep]s(?=256|384|512)|x(?=\.?509|25519))[-.]?\d{1,5}(?:id|url|[bdis]|[kr]1)?"
    r"|gcm|cbc|[12](?:password|fa)|v\d{1,2}|\d{1,6}-?(?:bits?|bytes?|char(?:acter)?s?|digits?|days?|hours?|min|ms|s)"
    r")){1,4}(?:[a-z]{2,10}ed)?(?-i:(?![a-z0-9]))"
)
_PLACEHOLDER = _compile(
    r"(?i:x{6}|\*{3}|\.{3}|0{12}|example|redacted|placeholder|(?<![a-z0-9])your[-_])"
    r"|^(?:[<\[{]|\$[{(]|%\(|\$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[a-z_]+\d?)$|%\w+%$)"
)
_LOCATION = _compile(
    r"^(?:[a-z+]{2,20}://|arn:|[A-Za-z]:[\\/]|(?:~|\.\.?)[\\/]|/[a-z]{2,}/[a-z.]{2})"
    r"|\.(?:json|ya?ml|toml|txt|env|pem|key|pub|p12|md|py|[jt]sx?|png|jpg|pdf|csv)$|@[a-z.-]+\.(?:com|org|net|cn|io)$"
)
_VARIABLE = _compile(r"[a-z]+(?:\.[A-Za-z_]\w*)+!?|[A-Z]+(?:_[A-Z]+)+_?\d?")
_SYMBOL = _compile(r"[!@#$%^&*].")  # a last one may only end the sentence
_ENDS_IN_WORD = _compile(r"[-_./ ][A-Za-z][a-z]+$")
_STAND_IN = _compile(r"(?i:(?:my|db)?[-_]?(?:pass(?:word|wd)?|pwd|secret|token)|changeme|x+)|[A-Z_]+")


def _is_random(value: str) -> bool:
    """Whether a program, not a person, seems to have made it."""
    if _PLACEHOLDER.search(value) or _LOCATION.search(value):
        return False
    if _UUID.search(value):
        return True
    runs = _RUN.findall(_TERM.sub("", value))
    size = sum(map(len, runs))
    if size >= _SHORTEST_RANDOM and any(map(_has_mixed_case, runs)):
        in_words = sum(len(word) for run in runs for word in _WORD.findall(run))
        if in_words < size * _WORD_SHARE:
            return True
    return any(
        (len(run) >= _SHORTEST_RANDOM and _DIGITS_APART.search(run))
        or (len(run) >= _SHORTEST_KEY and (_HEX.match(run) or _CONSONANTS.search(run)))
        for run in runs
    )


def _has_mixed_case(run: str) -> bool:
    return not (run.islower() or run.isupper() or run.istitle() or run.isdecimal())


def _is_key(value: str) -> bool:
    return len(value) >= _SHORTEST_KEY and _is_random(value)


def _is_key_body(value: str) -> bool:
    """After a provider's prefix, anything but a placeholder or a few words is a key."""
    return not (_PLACEHOLDER.search(value) or all(map(_NAME.fullmatch, _RUN.findall(value))))


def _is_password(value: str) -> bool:
    """Whether it is random, or what people choose: `hunter2`, `Admin@corp`, `Summer-2024`, `123456`."""
    if _is_random(value):
        return True
    if len(value) < _SHORTEST_PASSWORD or _PLACEHOLDER.search(value) or _LOCATION.search(value):
        return False
    rest = _TERM.sub("", value)
    if _VARIABLE.fullmatch(value) or not re.search("[A-Za-z]", rest):
        return value.isdecimal()
    return bool(_SYMBOL.search(rest) or (re.search(r"\d", rest) and not _ENDS_IN_WORD.search(value)))


def _is_token(value: str) -> bool:
    """As a password, but a number is a count, and joined words are the secret's name (`prod-db-2024`)."""
    if value.isdecimal() or re.search("[-_./=:]", value):
        return _is_random(value)
    return len(value) >= _SHORTEST_TOKEN and _is_password(value)


def _is_literal(value: str) -> bool:
    """Where only a password can stand, even a plain word is one."""
    return not (_PLACEHOLDER.search(value) or _STAND_IN.fullmatch(value))


class _Rule(NamedTuple):
    kind: str
    starts: list[str]  # in lower case; finding these first is many times faster than a search with `before`
    before: re.Pattern[str]  # matches from one of `starts` up to the value
    value: re.Pattern[str]
    is_secret: Callable[[str], bool]


def _rule(kind: str, starts: str, before: str, value: str, is_secret: Callable[[str], bool]) -> _Rule:
    return _Rule(kind, starts.lower().split(), _compile(before), _compile(value), is_secret)


def _prefixed(kind: str, prefixes: str, body: str = r"[\w-]{16,}") -> _Rule:
    prefix = "|".join(map(re.escape, prefixes.split()))
    return _rule(kind, prefixes, _WORD_START, f"(?:{prefix}){body}", _is_key_body)


def _after(words: str) -> str:
    """A pattern for the place after one of `words`."""
    return "|".join(f"(?<={word})|(?<={word}[ _-])" for word in words.split())


# Not \b, which would miss a key in pasted JSON (after \n) or in an encoded URL (after %20).
_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
# In quotes a value runs to the closing one. Otherwise it ends before punctuation or a URL's next parameter,
# and is code that fetches a secret if a bracket follows.
_VALUE = (
    r"""(?<=["'`])[!#-&(-\[\]-_a-~]++(?=\\?["'`])"""
    r"|(?![\w.]++[(\[])(?:[\w+/=!@#$%^*~-]++|[.?:]++(?=[\w/\\!@#$%^&*])|\.{3}|&(?!\w{1,40}=))++"
)
_OPEN = r"""(?:\*\*)?[ \t]{0,3}(?:\\?["'`]|\*\*|[“「])?"""
_IS = (
    r"""(?:\\?["'`]\]?|\*\*)?"""
    r"(?:[ \t]{0,20}(?::=|=>|[:=：＝|])[ \t]{0,20}|>"
    r"|(?: (?:for|of|on) (?:the )?[\w.-]{1,30})? (?:is|was)(?: now| still| set to)?[ :]"
    rf"| ?(?:就|还|现在|已经?)?(?:是|为|如下|(?:修?改|重置|设置?|更新|换)[成为])了?[:：]?){_OPEN}"
)
_PASSWORD_STARTS = "pass pwd 密码 口令 授权码"
_PASSWORD = r"(?i:pass(?:word|wd|phrase)|(?<![a-z])pass(?==)|(?<=[_.])pass|pwd|密码|口令|授权码)"
_TOKEN_STARTS = "key secret token credential 密钥 秘钥 私钥 令牌 凭证"
_SECRET_KEYS = "api access account app auth encryption master private secret signing subscription"
_OTHER_KEYS = "cache foreign gpg host idempotency object partition primary public publishable row 缓存 幂等"
_TOKEN = rf"(?i:(?:{_after(_SECRET_KEYS)})key|secret(?:_key_base)?|token|credential|密钥|秘钥|私钥|令牌|凭证)"
_RULES = [
    _prefixed("api-key", "sk-"),  # OpenAI, Anthropic, DeepSeek, Moonshot, DashScope, SiliconFlow and more
    _prefixed("api-key", "gsk_ xai- pplx- nvapi- tvly- lsv2_ sb_secret_ sbp_ GOCSPX-"),
    _prefixed("api-key", "bce-v3/ALTAK-", r"[\w/]{16,}"),  # Baidu Qianfan
    _prefixed("api-key", "SG.", r"[\w-]{22}\.[\w-]{40,}"),  # SendGrid
    _prefixed("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_"),
    _prefixed("github-token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"\w{20,}"),
    _prefixed("gitlab-token", "glpat-"),
    _prefixed("access-token", "npm_ hf_", "[A-Za-z0-9]{20,}"),
    _prefixed("access-token", "pypi-AgE dckr_pat_"),
    _prefixed("slack-token", "xox", r"[abposr]-[\w-]{10,}"),
    _prefixed("aws-key", "AKIA ASIA", "[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _prefixed("aliyun-key", "LTAI", "[A-Za-z0-9]{12,}"),
    _prefixed("cloud-key", "AKID AKLT", "[A-Za-z0-9]{28,}"),  # Tencent Cloud, Volcengine
    _prefixed("google-key", "AIza", r"[\w-]{30,}"),
    # Its three parts can be longer than what is judged, so they are looked for beforehand.
    _rule(
        "jwt",
        "eyJ",
        _WORD_START + r"(?=eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8})",
        r"[\w-]+(?:\.[\w-]+){0,2}",
        _is_key_body,
    ),
    _rule(  # Slack, Discord, Feishu, Telegram
        "webhook",
        "hooks.slack.com /api/webhooks/ /bot",
        r"hooks\.slack\.com/services/|/api/webhooks/\d+/|/bot/v2/hook/|/bot\d+:",
        r"(?:[A-Z0-9]+/){0,2}[\w-]+",
        _is_key,
    ),
    _rule(
        "bearer", "bearer authorization", r"(?i:bearer|authorization\W{1,6}basic) ", r"[\w.~+/-]+=*", _is_key
    ),
    # Not a default such as postgres:postgres@, nor a port with an address later on. A password may have an @.
    _rule(
        "password",
        "://",
        r"://([^\s:/@\[]{0,100}+):(?!\1@|\d{1,5}[?,])",
        r"[!#-&(-.0-Z^-~]{3,}(?=@[\w\[])",
        _is_literal,
    ),
    _rule("password", "://", r"://(?=[\w-]{16,200}+@)", r"[\w-]+", _is_key),
    _rule(
        "password",
        "mysql sshpass docker redis-cli curl identified requirepass",
        r"(?:mysql.{0,100}? -p|(?:sshpass|docker login).{0,100}? -p ?|redis-cli.{0,100}? -a |requirepass "
        r"""|curl.{0,100}? (?:-u|--user) ["']?[\w.@-]{0,60}:|(?i:identified by) )["']?""",
        _VALUE,
        _is_password,
    ),
    _rule(
        "secret",
        _PASSWORD_STARTS,
        rf"""{_PASSWORD}(?:{_IS}| to {_OPEN}| ["'`])|(?:(?<=--)password |密码(?!@)){_OPEN}""",
        _VALUE,
        _is_password,
    ),
    _rule("secret", _TOKEN_STARTS, _TOKEN + _IS, _VALUE, _is_token),
    # With nothing but a space after the name, as in `--token VALUE`, the value must be long and random.
    _rule(
        "secret",
        f"{_TOKEN_STARTS} {_PASSWORD_STARTS}",
        rf"(?:{_TOKEN}|{_PASSWORD})(?:(?: to)? |(?<!\w)){_OPEN}",
        _VALUE,
        _is_key,
    ),
    # Any other key's value must be long and random too. A UUID is a record's id, unless assigned with =.
    _rule(
        "secret",
        "key sig auth",
        rf"(?i:(?!{_after(_OTHER_KEYS)})key|(?<![a-z])(?:sig|auth)){_IS}(?:(?<==)|(?![0-9a-fA-F]{{8}}-))",
        _VALUE,
        _is_key,
    ),
]
_PRIVATE_KEY = _compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    # Without key material after it, the header is only being talked about.
    r"(?=(?s:.{0,300}?)[A-Za-z0-9+/]{30})(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)"
)
# Zhipu's keys have no prefix. Their second half is quicker to look for than the whole.
_ZHIPU_END = _compile(r"\.[A-Za-z0-9]{16}\b")
_ZHIPU_KEY = _compile(_WORD_START + "[0-9a-f]{32}" + _ZHIPU_END.pattern)


def redact(text: str) -> str:
    """`text` with each credential replaced by `[REDACTED:<kind>]`."""
    text = _PRIVATE_KEY.sub("[REDACTED:private-key]", text)
    if _ZHIPU_END.search(text):
        text = _ZHIPU_KEY.sub("[REDACTED:api-key]", text)
    lowered = _lower(text)
    for rule in _RULES:
        for start in rule.starts:
            if start in lowered:
                if (redacted := _apply(rule, text, lowered)) != text:
                    text, lowered = redacted, _lower(redacted)
                break
    return text


def _lower(text: str) -> str:
    """Lower case of the same length. İ is the only letter that would become two."""
    return text.replace("İ", "?").lower()


def _apply(rule: _Rule, text: str, lowered: str) -> str:
    kept, done = [], 0
    for place in sorted(_places(rule.starts, lowered)):
        before = rule.before.match(text, place) if place >= done else None
        judged = before and rule.value.match(text, before.end(), before.end() + _JUDGED)
        if judged and rule.is_secret(judged[0]):
            kept += [text[done : judged.start()], f"[REDACTED:{rule.kind}]"]
            done = (rule.value.match(text, judged.start()) or judged).end()
    return "".join([*kept, text[done:]])


def _places(words: list[str], text: str) -> Iterator[int]:
    for word in words:
        place = -1
        while (place := text.find(word, place + 1)) >= 0:
            yield place
