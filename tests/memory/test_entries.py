import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sidecar.errors import Conflict, Invalid, NotFound, TooLarge
from sidecar.memory import entries
from sidecar.memory.document import parse
from sidecar.memory.markdown import END, START
from tests.edits import texts
from tests.memory.test_document import markdown

EMPTY = f"{START}\n{END}\n"


@given(markdown | st.text())
@example("a\n\xa0\t\n- b")
def test_an_entry_reads_back_as_it_was_tidied_or_is_refused(typed):
    try:
        entry = entries.tidy(typed)
    except Invalid:
        return
    text = entries.add(entries.add(EMPTY, entry, "It"), "Next", "It")
    assert [block.text for block in entries.managed(parse(text), "It")] == [entry, "Next"]
    assert entries.remove(text, parse(text).entries[0]) == f"{START}\n- Next\n{END}\n"


@given(markdown)
def test_adding_to_any_file_changes_no_other_entry_or_is_refused(text):
    try:
        added = entries.add(text, "New", "It")
    except entries.Malformed:
        return
    assert entries.managed(parse(added), "It")[-1].text == "New"
    assert [each for each in texts(added) if each != "New"] == texts(text)


def test_a_file_without_markers_gets_a_region_in_its_own_line_ends():
    assert (
        entries.add("\ufeff# Mine\r\n* Old", "New", "It")
        == f"\ufeff# Mine\r\n* Old\r\n\r\n## Consolidated memory\r\n\r\n{START}\r\n- New\r\n{END}\r\n"
    )


@pytest.mark.parametrize("markers", [[START], [END], [END, START], [START, END, START, END]])
def test_a_broken_region_is_named_and_not_written(markers):
    with pytest.raises(entries.Malformed, match=r"USER\.md needs one"):
        entries.add("\n".join(markers), "New", "USER.md")


@pytest.mark.parametrize("typed", ["", " \n", "\u200b", f"a\n{END}\nb"])
def test_an_entry_cannot_be_empty_or_end_the_region(typed):
    with pytest.raises(Invalid):
        entries.tidy(typed)


def test_an_entry_that_no_file_could_hold_is_refused():
    with pytest.raises(TooLarge, match="1 MiB"):
        entries.tidy("a" * ((1 << 20) + 1))


def test_a_daily_log_is_appended_to_even_without_a_final_line_end():
    assert entries.append("## 10:00\r\n* One", "Two") == "## 10:00\r\n* One\r\n- Two\r\n"


def test_exact_words_pick_one_entry_and_vague_ones_list_them():
    found = parse("- Use tabs\n- Use tabs in Go\n").entries
    assert [block.text for block in entries.matching(found, "- use TABS")] == ["Use tabs"]
    with pytest.raises(Conflict, match="\n- Use tabs\n- Use tabs in Go"):
        entries.require_one([block.text for block in entries.matching(found, "tabs")], "tabs", "It")
    with pytest.raises(NotFound):
        entries.require_one([], "spaces", "It")
