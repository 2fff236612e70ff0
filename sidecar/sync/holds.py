"""A scope's holds as the file that carries them to other machines."""

import json
from collections.abc import Iterable
from itertools import accumulate

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from sidecar.history.holds import Hold
from sidecar.memory.layout import MAX_FILE, kind_of, name_in_scope

HOLDS_FILE = "holds.json"


class _Row(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    text: str
    file: str
    time: float
    lifted: bool


_ROWS = TypeAdapter(list[_Row])


def read_holds(scope: str, data: bytes) -> list[Hold] | None:
    """None if the file is not ours, or is damaged."""
    try:
        rows = _ROWS.validate_json(data)
    except ValidationError:
        return None
    paths = (f"{scope}/{row.file}" for row in rows)
    return [
        Hold(scope, row.text, path if kind_of(path) else "", row.time, lifted=row.lifted)
        for row, path in zip(rows, paths, strict=True)
    ]


def write_holds(holds: Iterable[Hold]) -> bytes | None:
    """The newest that fit a file. The same holds give the same bytes on every machine."""
    rows = [
        json.dumps(
            {"text": text, "file": path and name_in_scope(path), "time": time, "lifted": lifted},
            ensure_ascii=False,
        ).encode()
        for _, text, path, time, _, lifted in sorted(holds, key=lambda hold: (-hold.time, hold.text))
    ]
    count = sum(total < MAX_FILE - 4 for total in accumulate(len(row) + 2 for row in rows))
    return b"[\n" + b",\n".join(rows[:count]) + b"\n]\n" if rows else None
