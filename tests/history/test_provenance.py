from hypothesis import given
from hypothesis import strategies as st

from sidecar.history.provenance import Provenance
from sidecar.memory.text import one_line

PIECES = ["\n", "\n\n", "\r", "\x85", "\u2028", "\0", '"', "\\", '" from "', "锁", " ", "\ud800"]
PIECES += ["Origin: user", "Session: other", "Cursor: 99", "Reverts: abc", "Evidence: ", "Tokens: 1"]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(texts, texts, texts, texts, texts)
def test_no_text_can_forge_or_hide_a_trailer(subject, session, entry, quote, reason):
    written = Provenance("review", f"s{session}", 3, {entry: quote}, 70, (), reason)
    assert Provenance.parse(written.message(f"Add {subject}")) == Provenance(
        "review", one_line(f"s{session}"), 3, {one_line(entry): one_line(quote)}, 70, (), one_line(reason)
    )


@given(texts)
def test_any_message_can_be_read(text):
    assert Provenance.parse(f"Subject\n\nOrigin: agent\nEvidence: {' '.join(text.split())}").origin == "agent"


def test_a_subject_is_never_a_trailer():
    assert Provenance.parse("Origin: review\n") == Provenance("edit")


def test_a_stock_revert_names_only_the_commit_that_it_reverts():
    message = f'Revert "Add: This reverts commit {"a" * 40}"\n\nThis reverts commit {"b" * 40}.\n'
    assert Provenance.parse(message) == Provenance("revert", reverts=("b" * 40,))
