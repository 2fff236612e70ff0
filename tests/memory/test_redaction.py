import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sidecar.memory.redaction import redact
from tests.limits import capped

TAIL = "a1B2c3D4" * 4
PREFIXES = ["sk-", "sk-proj-", "sk_live_", "ghp_", "github_pat_", "glpat-", "hf_", "xoxb-", "LTAI", "AIza"]


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("around", ["use {} now", "我的是{}请保存", '{{"k":"{}"}}', r"line\n{}\n"])
def test_a_key_is_found_whatever_stands_beside_it(prefix, around):
    before, after = around.format("|").split("|")
    redacted = redact(before + prefix + TAIL + after)
    assert redacted.startswith(f"{before}[REDACTED:")
    assert redacted.endswith(f"]{after}")
    assert TAIL[:8] not in redacted


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Bearer {}",
        "postgres://shop:{}@db/shop",
        "export DB_PASSWORD='{}'",
        "AWS_SECRET_ACCESS_KEY={}",
        "My token is {}. Keep it.",
        "数据库密码是{}，别告诉别人",
        "-----BEGIN RSA PRIVATE KEY-----\n{}",
    ],
)
def test_a_secret_is_found_by_what_introduces_it(text):
    assert TAIL[-6:] not in redact(text.format(TAIL))


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "id 123e4567-e89b-12d3-a456-426614174000, order 20261231000123",
        "task-runner-for-release-2026 and disk-usage-report-2026-12",
        "token = get_oauth2_token(user)",
        "secret = settings.oauth2_secret[0]",
        "password: ${DB_PASSWORD_2}",
        "postgres://shop:${PASSWORD}@db:5432/shop",
        "The token is refreshed hourly",
    ],
)
def test_what_only_looks_random_stays(text):
    assert redact(text) == text


@given(st.lists(st.sampled_from([*PREFIXES, TAIL, "token", "=", ": ", "://", "@", " ", "密码"])).map("".join))
@example(f"://token={TAIL}密码@")
def test_redacting_twice_changes_nothing_more(text):
    assert redact(redact(text)) == redact(text)


def test_long_runs_of_near_misses_are_scanned_within_the_caps():
    code = """
        from sidecar.memory.redaction import redact
        for unit in ("sk-", "eyJaaaaaaaaa-", "://a:", "bearer a", "-----BEGIN ", "token=", "token=a1"):
            redact(unit * 30_000 + "(a")
        print("done")
    """
    assert capped(code) == "done"
