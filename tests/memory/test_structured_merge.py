import re
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar.memory.merge import merge
from tests.structured import Editor, facts

many = settings(max_examples=4 * settings().max_examples)


@st.composite
def histories(draw):
    random, editor = Random(draw(st.integers(0, 2**32))), Editor(adds_shared=draw(st.booleans()))
    versions = [editor.document(random)] * 3
    for side in draw(st.lists(st.sampled_from([1, 2]), min_size=2, max_size=10)):
        versions[side] = editor.edit(versions[side], random)
    return versions


@many
@given(histories())
def test_no_line_is_lost_and_none_changes_its_heading(versions):
    base, ours, theirs = map(facts, versions)
    merged = facts(merge(*versions)[0])
    assert (ours | theirs) - base | (ours & theirs) <= merged
    assert merged <= ours | theirs


@many
@given(histories())
def test_what_gives_way_in_a_clash_is_reported_and_wins_the_other_way_round(versions):
    base, ours, theirs = map(facts, versions)
    text, conflicts = merge(*versions, theirs_wins=True)
    other = merge(versions[0], versions[2], versions[1], theirs_wins=True)[0]
    lost = ((ours | theirs) - base | (ours & theirs)) - facts(text)
    assert lost <= facts(other)
    assert conflicts or not lost
    assert facts(text) <= ours | theirs


@many
@given(histories())
def test_without_a_clash_a_removed_item_stays_out_and_nothing_is_doubled(versions):
    text, conflicts = merge(*versions)
    if not conflicts:
        base, ours, theirs = (set(each.splitlines()) for each in versions)
        assert not {line for line in base - (ours & theirs) if line.startswith("- Fact")} & {
            *text.splitlines()
        }
        found = re.findall(r"\bw\d+", text)
        assert len(found) == len(set(found))
