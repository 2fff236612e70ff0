import pytest

from sidecar.memory.excerpt import fit, without_comments

ALWAYS = [f"Check the changelog of service number {n} before a release" for n in range(6)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("always", "never", "bullet"),
    [
        ("## Always do", "## Never do", "- "),
        ("## 务必", "## 禁止", "• "),
        ("Always do\n---", "Never do\n---", "* "),
        ("Always do:", "Never do:", "+ "),
        ("**Always do**", "**Never do**", "- "),
        ("务必：", "禁止：", "－ "),
        ("Always do these", "Never do these", "- "),
    ],
)
def test_no_item_is_shown_without_its_heading_nor_a_heading_without_items(always, never, bullet, line_end):
    text = "\n".join([always, *(bullet + each for each in ALWAYS), "", never, f"{bullet}Force-push", ""])
    for budget in range(45, len(text), 7):
        shown, left_out = fit(text.replace("\n", line_end), budget)
        assert len(shown) <= budget
        assert ("Force-push" in shown) == (f"{never}\n{bullet}Force-push" in shown)
        assert "Check" not in shown or shown.startswith(always)
        if "these" not in never:  # a plain line is also text of its own
            assert ("Check" in shown) == (always in shown)
            assert ("Force-push" in shown) == (never in shown)
            assert left_out == 7 - shown.count("Check") - shown.count("Force-push")


@pytest.mark.parametrize("number", ["{}. ", "{}) ", "{}、", "1. "])
@pytest.mark.parametrize("gap", ["\n", "\n\n", "\n```\nmake\n```\n"])
def test_a_numbered_list_is_shown_whole_or_not_at_all(number, gap):
    steps = [number.format(n) + step for n, step in enumerate([*ALWAYS[:3], "Drop the table"], 1)]
    text = "## Steps\n" + gap.join(steps) + "\n\n## Other\n- Use pnpm\n"
    assert fit(text, 150) == ("## Other\n- Use pnpm", 4)
    assert all(step in fit(text, len(text) - 5)[0] for step in steps)


def test_a_row_is_shown_only_under_its_tables_head():
    head = "| Host | Never run |\n|---|---|\n"
    assert fit(f"{head}| a | {ALWAYS[0]} |\n| b | rm |\n", 50) == (f"{head}| b | rm |", 1)


@pytest.mark.parametrize("sentence", ["You are calm and exact. ", "你说话简洁，从不夸张。"])
@pytest.mark.parametrize("heading", ["", "# Soul\n\n"])
def test_one_long_paragraph_is_cut_at_a_sentence(heading, sentence):
    shown, left_out = fit(heading + sentence * 420, 4000)
    assert shown.startswith(heading + sentence)
    assert (shown.endswith(sentence.strip()), 3950 < len(shown) <= 4000, left_out) == (True, True, 1)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("- Ann owns billing <!-- private -->\n", "- Ann owns billing\n"),
        ("• 安负责<!-- 私密 -->账单\n", "• 安负责账单\n"),
        ("- Ann\n    <!-- private -->\n- Bo\n", "- Ann\n- Bo\n"),
        ("    <!-- private\n\n    - still private -->\nText\n", "Text\n"),
        ("- Ann <!-- private\n  too --> owns billing\n", "- Ann owns billing\n"),
        ("## Team <!-- private -->\n- <!-- private -->\n- Bo\n", "## Team\n- Bo\n"),
        ("| a | b |\n|---|---|\n| 1 <!-- private --> | 2 |\n", "| a | b |\n|---|---|\n| 1 | 2 |\n"),
        ("- Write `<!-- toc -->` first\n", None),
        ("```html\n<!-- toc -->\n```\n", None),
        ("- Like this:\n  ```\n  <!-- toc -->\n  ```\n", None),
    ],
)
def test_comments_are_hidden_except_in_code(text, shown, line_end):
    assert without_comments(text.replace("\n", line_end)) == (shown or text)
