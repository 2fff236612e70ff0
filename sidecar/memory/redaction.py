"""Finding credentials in text. Hashes, UUIDs and order numbers are not credentials, and stay."""

import re

# Kind, the lower-case hints of which a match must contain one, and the pattern. A group named `secret`
# limits what is replaced. No pattern may start with \b: a Han character before a key is a word character.
_START = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt]))"  # pasted JSON spells a line end as \n
_PATTERNS = [
    (
        "private-key",
        ("-----begin",),
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)",
    ),
    ("api-key", ("sk-",), _START + r"sk-(?=[\w-]{0,200}?(?:\d|[A-Z]))[\w-]{16,}"),
    ("stripe-key", ("k_live_", "k_test_"), _START + r"[sr]k_(?:live|test)_\w{16,}"),
    ("github-token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), _START + r"gh[pousr]_\w{20,}"),
    ("github-token", ("github_pat_",), r"github_pat_\w{20,}"),
    ("gitlab-token", ("glpat-",), r"glpat-[\w-]{20,}"),
    ("access-token", ("npm_", "hf_"), _START + r"(?:npm|hf)_[A-Za-z0-9]{20,}"),
    ("slack-token", ("xox",), _START + r"xox[abposr]-[\w-]{10,}"),
    ("aws-key", ("akia", "asia"), _START + r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("aliyun-key", ("ltai",), _START + r"LTAI[A-Za-z0-9]{12,}"),
    ("google-key", ("aiza",), _START + r"AIza[\w-]{30,}"),
    ("jwt", ("eyj",), _START + r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}"),
    ("bearer", ("bearer",), r"(?i:bearer) (?P<secret>(?=[\w.~+/-]{0,200}?\d)[\w.~+/-]{20,}=*)"),
    ("password", ("://",), r"://[^\s:/@\[]{0,100}:(?P<secret>(?![$<{\[*])[^\s/@]{3,200})@"),
    (
        "secret",
        ("key", "token", "secret", "passw", "密码", "密钥", "令牌"),
        r"(?i:(?:api|access|secret|private)[ _-]?key|token|secret|passw(?:or)?d|密码|密钥|令牌)"
        r"""["']? {0,3}(?:[:=：是]| is ) {0,3}["'`]?"""
        r"(?![\w.]{1,200}+[(\[])"  # code that fetches one
        r"(?P<secret>(?=[\w+/=!@#%^&*.-]{0,200}?\d)[\w+/!@#%^&*][\w+/=!@#%^&*.$-]{6,}[\w+/=!@#%^&*$])",
    ),
]
_COMPILED = [(kind, hints, re.compile(pattern, re.ASCII)) for kind, hints, pattern in _PATTERNS]


def redact(text: str) -> str:
    """`text` with each credential replaced by `[REDACTED:<kind>]`."""
    lowered = text.lower()
    for kind, hints, pattern in _COMPILED:
        for hint in hints:
            if hint in lowered:
                text = _replace(pattern, f"[REDACTED:{kind}]", text)
                break
    return text


def has_credential(text: str) -> bool:
    return redact(text) != text


def _replace(pattern: re.Pattern[str], label: str, text: str) -> str:
    if not pattern.groups:
        return pattern.sub(label, text)
    return pattern.sub(
        lambda found: text[found.start() : found.start(1)] + label + text[found.end(1) : found.end()], text
    )
