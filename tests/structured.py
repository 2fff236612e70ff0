"""Random edits of structured Markdown, and a reading of the result that does not use the sidecar's parser.

Every line that an edit writes has a word of its own, such as `w12`. A heading has an id, such as `h3`, which
outlasts its renaming. One line, `SHARED`, may stand under several headings.
"""

import re
from itertools import count

SHARED = "Needs VPN"
_WORD = re.compile(rf"\bw\d+\b|{SHARED}")
_HEADING = re.compile(r"#{2,3} .*\b(h\d+)$")
_BLOCKS = (
    "- Fact {}",
    "- Fact {}\n- 事实 {}",
    "* Parent {}\n  * Child {}\n    * Grandchild {}\n  * Child {}",
    "Steps for {}:\n\n1. First {}\n2. Then {}",
    "**Checks {}**\n- Check {}",
    "| Host {} | Port |\n|---|---|\n| {} | 80 |\n| {} | 443 |",
    "```sh\n# not a heading {}\n- not an item {}\n```",
    "<!-- private {} -->",
    "A paragraph about {}\nthat goes on with {}.",
    f"- {SHARED}",
    f"- {SHARED}",
)
_LIST_LINE = re.compile(r" *(?:[-*]|\d\.) (?!not an item)|\| w")  # an item or a table row


def facts(text):
    """Each word, with the id of the heading that it stands under."""
    heading, found = None, set()
    for line in text.splitlines():
        if match := _HEADING.match(line):
            heading = match[1]
        found.update((word, heading) for word in _WORD.findall(line))
    return found


def words(text):
    return set(_WORD.findall(text))


class Editor:
    """It adds copies of `SHARED` or removes them. Both at once could not be told from moving one."""

    def __init__(self, *, adds_shared):
        self._adds_shared = adds_shared
        self._numbers = count(1)

    def word(self):
        return f"w{next(self._numbers)}"

    def document(self, random):
        return "".join(f"{line}\n" for _ in range(random.randint(1, 3)) for line in self._section(random))

    def edit(self, text, random):
        """`text` after one change, such as a person makes."""
        line_end, lines = "\r\n" if "\r\n" in text else "\n", text.splitlines()
        change = random.choice(
            [self._add_block, self._add_line, self._reword, self._remove_line] * 2
            + [self._add_section, self._rename, self._remove_section, None]
        )
        if change:
            change(lines, random)
        else:
            line_end = "\n" if line_end == "\r\n" else "\r\n"
        edited = "".join(line + line_end for line in lines)
        growth = edited.count(SHARED) - text.count(SHARED)
        return edited if not growth or (growth > 0) == self._adds_shared else self.edit(text, random)

    def _block(self, random):
        return re.sub("{}", lambda _: self.word(), random.choice(_BLOCKS)).split("\n")

    def _section(self, random):
        lines = ["", f"{random.choice(['##', '##', '###'])} Topic h{next(self._numbers)}"]
        for _ in range(random.randint(0, 3)):
            lines += ["", *self._block(random)]
        return lines

    def _add_block(self, lines, random):
        at = random.choice([len(lines), *_places(lines, "$")])
        lines[at:at] = ["", *self._block(random), ""]

    def _add_section(self, lines, random):
        at = random.choice([len(lines), *_places(lines, _HEADING)])
        lines[at:at] = [*self._section(random), ""]

    def _add_line(self, lines, random):
        for at in _one_of(lines, _LIST_LINE, random):
            lines.insert(at + 1, _WORD.sub(self.word(), lines[at]))

    def _reword(self, lines, random):
        for at in _one_of(lines, r".*\bw\d", random):
            lines[at] = _WORD.sub(self.word(), lines[at])

    def _rename(self, lines, random):
        for at in _one_of(lines, _HEADING, random):
            lines[at] = lines[at].replace(" ", f" Renamed{next(self._numbers)} ", 1)

    def _remove_line(self, lines, random):
        for at in _one_of(lines, _LIST_LINE, random):
            nested = " " * (len(lines[at]) - len(lines[at].lstrip()) + 1)
            del lines[at]
            while lines[at:] and lines[at].startswith(nested):
                del lines[at]

    def _remove_section(self, lines, random):
        for at in _one_of(lines, _HEADING, random):
            stop = next((each for each in _places(lines, _HEADING) if each > at), len(lines))
            lines[at:stop] = [line for line in lines[at:stop] if "dsh-" in line]  # the markers stay


def _places(lines, pattern):
    return [at for at, line in enumerate(lines) if re.match(pattern, line)]


def _one_of(lines, pattern, random):
    places = _places(lines, pattern)
    return [random.choice(places)] if places else []
