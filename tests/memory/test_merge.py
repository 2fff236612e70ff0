import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.memory import entries
from sidecar.memory.document import parse
from sidecar.memory.markdown import END, START
from sidecar.memory.merge import MergeConflict, merge, merge_file
from tests.edits import texts
from tests.memory.test_document import markdown

LIST, NOTE = "global/MEMORY.md", "global/notes/release.md"
PROSE = ["# Title\n", "\nSome words.  \n", "```\n- quoted\n```\n", f"See `{START}`.\n", "<!--\n- x\n-->\n"]


def entry(name):
    shapes = ["- {}\n", "* {}\n", "\n1. {} 端口\n", "- {}\n  - nested\n"]
    return st.sampled_from([shape.format(name) for shape in shapes])


@st.composite
def histories(draw):
    """A base and two versions of it that each added, removed, reworded and moved entries."""
    base = [draw(entry(f"old{n}")) for n in range(draw(st.integers(0, 6)))]
    base += draw(st.lists(st.sampled_from(PROSE), max_size=3, unique=True))
    base = draw(st.permutations(base))
    base.insert(draw(st.integers(0, len(base))), f"{START}\n")
    versions = [base]
    for side in ("ours", "theirs"):
        blocks = list(base)
        for n in range(draw(st.integers(0, 4))):
            action = draw(st.sampled_from(["add", "add the same", "remove", "reword", "move"]))
            at, to = (draw(st.integers(0, len(blocks) - 1)) for _ in range(2))
            if action.startswith("add"):
                blocks.insert(to, draw(entry(f"{side}{n}")) if action == "add" else f"- both{n}\n")
            elif "old" in blocks[at]:
                block = blocks.pop(at)
                if action != "remove":
                    blocks.insert(
                        *((to, block) if action == "move" else (at, block.replace("old", f"{side} old")))
                    )
        versions.append(blocks)
    bom, line_end, last = (
        draw(st.sampled_from(each)) for each in (["", "\ufeff"], ["\n", "\r\n"], ["", "\n"])
    )
    return [(bom + "".join(blocks) + END + last).replace("\n", line_end) for blocks in versions]


def region(*lines):
    return "".join(f"{line}\n" for line in (START, *(f"- {each}" for each in lines), END))


@given(histories())
def test_what_either_side_added_is_there_once_and_what_either_removed_is_gone(versions):
    base, ours, theirs = (set(texts(text)) for text in versions)
    merged, _ = merge(*versions)
    assert sorted(texts(merged)) == sorted((ours | theirs) - base | (ours & theirs))
    assert entries.region(parse(merged), "It") is not None


@given(markdown, markdown, markdown)
def test_a_merge_of_any_texts_keeps_the_words_of_every_added_entry(base, ours, theirs):
    merged = "".join(merge(base, ours, theirs)[0].split())
    for block in (*parse(ours).entries, *parse(theirs).entries):
        if block.key not in {each.key for each in parse(base).entries}:
            assert "".join(block.text.split()) in merged


@given(histories())
def test_a_change_on_one_side_gives_that_side_exactly(versions):
    base, ours, _ = versions
    assert merge(base, ours, base) == merge(base, base, ours) == merge(base, ours, ours) == (ours, ())


@given(histories())
def test_an_addition_and_its_revert_leave_every_other_byte(versions):
    base, ours, _ = versions
    added = entries.add(base, "New", "It")
    merged, conflicts = merge(base, ours, added)
    assert (merged.replace(f"- New{parse(base).line_end}", "", 1), conflicts) == (ours, ())
    assert "New" in texts(merged)
    assert merge(added, merged, base) == (ours, ())


@given(histories())
def test_a_revert_of_a_revert_is_the_original_and_keeps_what_came_between(versions):
    before, after, other = versions
    original, _ = merge(before, after, other)
    reverted, _ = merge(after, original, before)
    assert merge(reverted, reverted, original) == (original, ())
    later = entries.add(reverted, "Later", "It")
    restored, conflicts = merge(reverted, later, original)
    assert (restored.replace(f"- Later{parse(before).line_end}", "", 1), conflicts) == (original, ())
    assert "Later" in texts(restored)


def test_two_rewordings_of_one_entry_clash_and_both_stay_unless_one_wins():
    versions = region("Port is 80"), region("Port is 81"), region("Port is 82")
    conflicts = (MergeConflict("Port is 80", "Port is 81", "Port is 82"),)
    assert merge(*versions) == (region("Port is 81", "Port is 82"), conflicts)
    assert merge(*versions, theirs_wins=True) == (region("Port is 82"), conflicts)


def test_a_rewording_beats_a_removal():
    merged, conflicts = merge(region("Port is 80"), region("Port is 81"), region())
    assert (merged, conflicts) == (region("Port is 81"), (MergeConflict("Port is 80", "Port is 81", None),))


def test_a_change_of_line_ends_on_one_side_meets_an_entry_on_the_other():
    windows = "\ufeff" + region("A").replace("\n", "\r\n")
    both = "\ufeff" + region("A", "B").replace("\n", "\r\n")
    assert merge(region("A"), windows, region("A", "B")) == (both, ())
    assert merge(region("A"), region("A", "B"), windows) == (both, ())


def test_deleting_a_file_keeps_what_was_added_to_it_meanwhile():
    assert (
        merge_file(LIST, region("A").encode(), region("A", "B").encode(), None).data == region("B").encode()
    )


@pytest.mark.parametrize("ours", [None, "- 端口".encode("gbk")])
def test_an_edit_to_a_file_that_cannot_be_merged_is_kept_whole_as_a_clash(ours):
    merged = merge_file(LIST, b"- A\n", ours, b"- A\n- B\n")
    assert (merged.data, len(merged.conflicts)) == (b"- A\n- B\n", 1)


def test_a_note_merges_its_front_matter_and_its_body():
    base = b"---\ndescription: Old\n---\n\nOne\n"
    merged = merge_file(NOTE, base, base.replace(b"Old", b"New"), base + b"Two\n")
    assert (merged.data, merged.conflicts) == (b"---\ndescription: New\n---\n\nOne\nTwo\n", ())
