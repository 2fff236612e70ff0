"""An error's signature: its line without what differs from run to run, so that it is recognised again."""

import re

from sidecar.sessions.excerpts import EXIT_CODE, error_lines

_SIGNATURE_CHARS = 140
_LINE_CHARS = 240
_MOST = 20  # lines of one result
_SHORT_LINES = 3
_VARYING = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d[:_]\d\d\S*)?|\b\d\d?:\d\d:\d\d\S*|"  # dates and times
    r"\b\d[\d.]* ?(?:ms|s|secs?|seconds)\b|"  # durations
    r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b|\b0x[0-9a-fA-F]+|"  # UUIDs and addresses
    r"(?<![A-Za-z\d])(?![A-Z]+\d+\b)(?=[A-Za-z]*\d)[A-Za-z\d]{7,}|"  # other ids, but not a code such as TS18048
    r"(?i:\b(?:line|pid|process|id|node)[ :=#]*\d+)|\[\d+\]|"
    r"\.[a-z]{1,4}(?::\d+){2}|\(\d+,\d+\)"  # a line and column
)
_LINE_NUMBER = re.compile(r"(\.(?!com|org|net|io|dev|cn)[a-z]{1,4})(?::\d+)+")
_FOLDERS = re.compile(
    r"""(?<![\w@.:/\\-])(?:[A-Za-z]:[\\/](?:[^\\/:"'\n]*[\\/]+)*|(?!@)(?:[\w.~@-]*[\\/]+)+)"""
)
# Numbers of three or four digits stay: they are status codes and ports, which tell errors apart.
_WORD = re.compile(r"[^\W\d]\w*|(?<!\d)\d{3,4}(?!\d)")
# What precedes the message: a shell's name, or curl's progress meter.
_PREFIX = re.compile(
    r"^(?:/\S*/)?(?:(?:ba|z)?sh|\(eval\)):(?: line )?(?:\d+:)?|"
    r"^[\d\s.kM]*(?:(?:--|\d+):[\d-]{2}:[\d-]{2}\s+){3}[\d.]+[kM]?"
)
_MISSING_PROGRAM = re.compile(r"command not found|is not recognized as|不是内部或外部命令")
# A line with only these words says that something failed, but not what.
_GENERAL_WORDS = frozenset(
    """a an the to of in on at for with and or is was be been not no this that it can cannot could unable
    error errors err exception fatal fail fails failed failure failing problem problems warning warnings
    e assert expected received traceback compilation
    typeerror aggregateerror assertionerror timeouterror runtimeerror valueerror
    command process exit exited code status test tests suite suites run found npm yarn pnpm make elifecycle
    build compile fetch request timeout timed out exceeded unknown unexpected internal server occurred
    complete log see above below details message success false true null undefined""".split()  # noqa: SIM905
)
_GENERAL_HAN = re.compile("错误|异常|失败|报错|构建|编译|测试|请求|命令|执行|运行|未知|发生|超时")
# A test's or a build's verdict. It fails for another reason each time, so only the cause's own line counts.
_VERDICT = re.compile(
    r"^(?:FAIL(?:ED)?\s+\S+(?:\s+\(.*\)|\s+[\d.]+s|\s+\[.*\])?$|--- FAIL|[✕✘✗✖] |make\S*: \*\*\* \[)|\bexpect\(|"
    r"(?i:timeout (?:of )?\d+ ?ms exceeded)|previous errors?\b|ld returned|linker command failed|"
    r"script \S+ (?:exited|failed)|Execution failed for task|\[Help \d\]|FullyQualifiedErrorId"
)


def signatures(result: str, *, failed: bool) -> dict[str, str]:
    """The specific errors in a tool's result, in order: each one's line, by its signature."""
    lines = error_lines(result) or _short_failure(result, failed=failed)
    causes = (
        _PREFIX.sub("", line)[:_LINE_CHARS].strip() for line in lines[:_MOST] if not _VERDICT.search(line)
    )
    return {signature: line for line in causes if (signature := _signature(line))}


def mentions(text: str, signature: str) -> bool:
    """Whether a text has one of the words that set an error apart."""
    return not (set(signature.split()) - _GENERAL_WORDS).isdisjoint(
        re.findall(r"\w+", text.casefold(), re.ASCII)
    )


def _short_failure(result: str, *, failed: bool) -> list[str]:
    """A failure that says little ends with its cause, in whatever words. A longer one may end with anything."""
    output, exits = EXIT_CODE.subn("", result)
    lines = [
        line for line in map(str.strip, output.splitlines()) if line not in ("", "[stderr]", "(no output)")
    ]
    return lines[-1:] if (failed or exits) and len(lines) <= _SHORT_LINES else []


def _signature(line: str) -> str:
    text = _VARYING.sub(" ", _LINE_NUMBER.sub(r"\1", _FOLDERS.sub("", line)))
    words = _WORD.findall(text.casefold())
    telling = set(_GENERAL_HAN.sub(" ", " ".join(words)).split()) - _GENERAL_WORDS
    is_specific = telling or _MISSING_PROGRAM.search(line)
    return " ".join(words)[:_SIGNATURE_CHARS] if is_specific else ""
