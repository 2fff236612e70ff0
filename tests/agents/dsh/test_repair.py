import io
import json

import pytest
import zstandard

from sidecar.agents.dsh.repair import (
    LEGACY_EVENTS,
    _session_lock,
    count_legacy_events,
    legacy_watermark,
    repair,
)
from sidecar.errors import Conflict
from tests.session_logs import SessionLog


def legacy_log(root, id="s", **header):
    log = SessionLog(root, id, **header)
    log.turn('Does {"type":"memory/bootstrap"} matter? 记住', "No.")
    for kind in LEGACY_EVENTS:
        log.event(kind, {"throughSeq": 5, "status": "applied", "text": "潮 }"})
    log.flush()
    log.turn("And now?", "Still no.")
    return log


def text_of(file):
    data = file.read_bytes()
    if file.suffix != ".zstd":
        return data
    return zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data), read_across_frames=True).read()


@pytest.mark.parametrize("compressed", [True, False])
def test_a_mended_log_differs_only_in_the_four_events(tmp_path, compressed):
    log = legacy_log(tmp_path, compressed=compressed)
    original, before = log.path.read_bytes(), text_of(log.path)
    assert count_legacy_events(log.path, wrap=False) == 4
    assert repair(log.path, tmp_path / "backups", wrap=False).read_bytes() == original
    after = text_of(log.path)
    assert after.replace(b',"ignorable":true', b"") == before
    assert (
        tuple(row["type"] for row in map(json.loads, after.splitlines()) if row.get("ignorable"))
        == LEGACY_EVENTS
    )
    assert count_legacy_events(log.path, wrap=False) == 0


def test_the_header_frame_and_a_torn_end_keep_their_bytes(tmp_path):
    header = SessionLog(tmp_path / "bare", "s", created=1).path.read_bytes()
    log = legacy_log(tmp_path, created=1)
    log.event("turn/start", {"turn": 3})
    log.append(torn := log.frame()[:-5])
    repair(log.path, tmp_path / "backups", wrap=False)
    assert log.path.read_bytes().startswith(header)
    assert log.path.read_bytes().endswith(torn)


def test_wrapping_leaves_no_unknown_event_and_loses_nothing(tmp_path):
    log = legacy_log(tmp_path)
    file = log.path.rename(log.folder / "session.jsonl.zstd")
    original = file.read_bytes()
    backups = [repair(file, tmp_path / "backups", wrap=wrap) for wrap in (False, True)]
    rows = list(map(json.loads, text_of(file).splitlines()[1:]))
    assert [row["seq"] for row in rows] == [event["seq"] for event in log.events]
    assert [event["type"] for event in log.events if event not in rows] == list(LEGACY_EVENTS)
    assert not any(row["type"] in LEGACY_EVENTS for row in rows)
    assert legacy_watermark(file) == 5
    assert backups[0].read_bytes() == original != backups[1].read_bytes()


def test_a_log_that_a_harness_holds_is_refused_and_a_repair_lets_go(tmp_path):
    log = legacy_log(tmp_path)
    with _session_lock(log.folder):
        assert count_legacy_events(log.path, wrap=False) == 4
        with pytest.raises(Conflict, match="has it open"):
            repair(log.path, tmp_path / "backups", wrap=False)
    assert not (tmp_path / "backups").exists()
    repair(log.path, tmp_path / "backups", wrap=False)
    with _session_lock(log.folder):
        assert count_legacy_events(log.path, wrap=False) == 0
