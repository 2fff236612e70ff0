import re
from datetime import datetime, timedelta

import pytest

from sidecar.errors import TooLarge
from tests.sidecars import InProcess

NOON = datetime.now().replace(hour=12, minute=0)
SAID = {
    "lock": "我们决定用数据库锁",
    "port": "端口就定在九千，这是最终决定",
    "function": "getUserById is wrong",
    "path": "Look in src/auth_utils.py first",
    "windows": r"It lives in C:\Projects\billing\TaxRate.cs",
    "error": "connect ECONNREFUSED again",
    "cpp": "Rewrite it in C++",
    "sharp": "The C# bindings",
    "version": "Pin it to v1.2.3",
    "url": "Serve it on localhost:8443",
    "wide": "全角的ＧＰＵ１２８和Kafka集群",
    "accent": "The Zürich café",
    "stem": "We chose running migrations",
    "hash": "It is commit 9f3c2ab71de04455a1b2c3d4e5f60718293a4b5c",
    "long": "We run PostgreSQL behind kubernetes",
    "kana": "データベースを再起動",
}


@pytest.fixture(scope="module", params=["in memory", "on disk"])
def said(request, tmp_path_factory):
    with InProcess(tmp_path_factory.mktemp("said") / "home") as sidecar:
        sidecar.start().call("refresh")
        for id, text in SAID.items():
            sidecar.session(id).turn(text, "Noted.")
        sidecar.call("refresh")
        yield sidecar.restart() if request.param == "on disk" else sidecar


def hits(sidecar, query, **more):
    return sidecar.call("search", query=query, kind="session", **more)["hits"]


def found(sidecar, query, **more):
    return [hit["session_id"] for hit in hits(sidecar, query, **more)]


def write(sidecar, **texts):
    """Sessions of one turn, each a day older than the one before."""
    for age, (id, text) in enumerate(texts.items()):
        sidecar.session(id, created=NOON - timedelta(age + 1)).turn(text, "Noted.")
    sidecar.call("refresh")


def test_words_are_found_whole_and_by_their_parts(said):
    queries = {
        "lock": "锁|数据库|数据库锁|库|我们决定用什么锁？|我们",
        "port": "端口 决定|端口决定|端",
        "function": "getUserById|getuserbyid|user id|get_user_by_id",
        "path": "src/auth_utils.py|auth_utils.py|auth_utils|auth|utils|src\\auth_utils.py",
        "windows": "C:/Projects/billing/TaxRate.cs|TaxRate.cs|tax rate|billing",
        "error": "ECONNREFUSED|econnrefused|ECONN",
        "cpp": "C++|c++",
        "sharp": "C#",
        "version": "v1.2.3|1.2.3|V1.2.3",
        "url": ":8443|8443|localhost:8443|８４４３",
        "wide": "gpu128|GPU|kafka|集群",
        "accent": "zurich|CAFE",
        "stem": "choose|migration",
        "hash": "9f3c2ab",
        "long": "postgres|kuberentes",
        "kana": "データベース|再起動",
    }
    for id, spellings in queries.items():
        for query in spellings.split("|"):
            assert found(said, query)[:1] == [id], query
    assert set(found(said, "决定")) == {"lock", "port"}
    assert found(said, "844") == found(said, "84430") == []


def test_snippets_mark_the_original_text(said):
    for query, marked in {
        "gpu128": "ＧＰＵ１２８",
        "choose": "chose",
        "锁": "锁",
        "数据库": "数据库",
    }.items():
        hit = hits(said, query)[0]
        assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == [marked]


def test_a_query_has_no_syntax(said):
    for query in (
        "",
        " ",
        "*",
        '"',
        '""',
        ":",
        "AND",
        "the of and",
        "NOT OR",
        "\0",
        "\\",
        "((",
        "?",
        "😀",
        "_",
    ):
        assert found(said, query) == [], query
    for query in (
        '"ECONNREFUSED',
        "ECONNREFUSED*",
        "x:ECONNREFUSED",
        "NOT ECONNREFUSED",
        "-ECONNREFUSED AND",
    ):
        assert found(said, query) == ["error"], query


def test_a_query_past_the_limit_is_refused(said):
    assert found(said, "锁 " * 4000) == ["lock"]
    with pytest.raises(TooLarge, match="8,000"):
        found(said, "x" * 8001)


def test_a_filter_that_matches_nothing_gives_nothing(said):
    empty = said.workspace("empty")
    for scope in ({"workspace": empty}, {"before": "2001-01-01"}, {"after": "2999-01-01"}):
        for query in ("ECONNREFUSED", "connect ECONNREFUSED", "what did we do today"):
            assert found(said, query)
            assert found(said, query, **scope) == []


def test_a_snippet_shows_a_match_deep_in_a_long_message(sidecar):
    write(sidecar, long="Lorem ipsum dolor.\n" * 500 + "The flux capacitor broke. " + "Sit amet. " * 500)
    snippet = hits(sidecar, "flux capacitor")[0]["snippet"]
    assert "The flux capacitor broke." in snippet
    assert len(snippet) < 210


def test_among_equals_the_newer_wins(sidecar):
    write(sidecar, **{f"s{number * 7 % 40}": "The staging port is open" for number in range(40)})
    assert found(sidecar, "staging port", limit=3) == ["s0", "s7", "s14"]


def test_an_exact_phrase_beats_many_scattered_matches(sidecar):
    scattered = {f"s{number}": "Timeout: pool has no connection" for number in range(40)}
    write(sidecar, **scattered, exact="We saw a connection pool timeout there")
    for query in ("connection pool timeout", 'where was "Connection  pool timeout" logged'):
        assert found(sidecar, query, limit=3)[0] == "exact"


def test_words_in_neighbouring_messages_count_together(sidecar):
    for age, (id, gap) in enumerate({"apart": 4, "together": 0}.items()):
        log = sidecar.session(id, created=NOON - timedelta(age + 1))
        for text in ["Which broker?", *["Filler."] * gap, "Take RabbitMQ.", *["Filler."] * (4 - gap)]:
            log.turn(text)
    sidecar.call("refresh")
    assert found(sidecar, "rabbitmq broker") == ["together", "apart"]


def test_a_named_day_lifts_its_sessions_and_hides_no_other(sidecar):
    write(sidecar, one="port 端口 1111", two="port 端口 2222", three="port 端口 3333")
    day = NOON - timedelta(3)
    for query in (
        "port three days ago",
        "大前天的端口",
        f"port on {day:%Y-%m-%d}",
        f"{day.month}月{day.day}日 端口",
    ):
        assert found(sidecar, query) == ["three", "two", "one"], query


def test_a_query_that_is_only_a_time_lists_its_sessions(sidecar):
    write(sidecar, one="Tune the cache", two="It broke today and yesterday, on 2019-03-04")
    assert found(sidecar, "what did we do yesterday?") == found(sidecar, "昨天做了什么") == ["one"]
    assert found(sidecar, "what did we do today?") == []
    assert found(sidecar, "2019-03-04") == ["two"]


def test_a_misremembered_day_still_finds_a_far_better_match(sidecar):
    for number in range(12):
        sidecar.session(f"s{number}", created=NOON - timedelta(1)).turn("Restart the server", "Noted.")
    sidecar.session("right", created=NOON - timedelta(40)).turn("The server has a mkcert certificate")
    sidecar.call("refresh")
    assert found(sidecar, "which certificate did the server get yesterday")[0] == "right"


def test_the_callers_workspace_is_first_behind_many_better_matches(sidecar):
    write(sidecar, **{f"s{number}": "The staging port is open" for number in range(50)})
    sidecar.session("ours", "shop", created=NOON - timedelta(90)).turn(
        "The staging port is open now", "Noted."
    )
    sidecar.workspace("shop", "caller")
    sidecar.call("refresh")
    assert re.findall(r"session=(\w+)", sidecar.tool("caller", "memory_search", query="port"))[0] == "ours"
