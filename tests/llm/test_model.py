import time
from datetime import date, timedelta

import pytest

from sidecar.llm.calls import Completion, MustWait, Refused, Route
from sidecar.llm.relay import Harness


def connect(model, error="", **kind):
    """A plugin that answers at once. Returns the jobs that it was given."""
    jobs = []

    def send(job):
        jobs.append(job)
        model.relay.answer(job["id"], Completion("", error=error) if error else Completion("Done", 10))

    model.relay.connect(Harness(send, **kind))
    return jobs


def test_spend_is_kept_by_purpose_and_day_and_a_refusal_is_free(sidecar, endpoint):
    sidecar.configure(endpoint.settings)
    model, today = sidecar.app.model, date.today()
    model.spend.add(today.replace(day=1) - timedelta(days=1), "review", 10**9, 1)
    spent = {purpose: model.complete(purpose, "Rules", purpose).tokens for purpose in ("review", "nightly")}
    endpoint.replies.append(500)
    with pytest.raises(Refused):
        model.complete("review", "Rules", "Again")
    status = sidecar.restart().call("status")["spend"]
    assert status["today"] == status["month"] == spent


def test_a_call_under_way_counts_in_full_against_the_limit(sidecar, endpoint):
    sidecar.configure(endpoint.settings | {"model.daily_token_limit": 1000})
    model, refusals = sidecar.app.model, []

    def call_meanwhile(_):
        with pytest.raises(MustWait, match="daily limit") as caught:
            model.complete("search", "Rules", "Text")
        refusals.append(caught.value)
        return "Done"

    endpoint.replies.append(call_meanwhile)
    model.complete("review", "Rules", "Text")
    assert refusals and endpoint.requests[0]["max_tokens"] < 1000
    assert model.complete("search", "Rules", "Text").text


def test_an_answer_without_usage_is_estimated(sidecar, endpoint):
    sidecar.configure(endpoint.settings)
    endpoint.replies.append(b'{"choices": [{"message": {"content": "Done"}}]}')
    assert sidecar.app.model.complete("review", "", "字" * 500).tokens > 500


def test_a_dedicated_route_beats_the_settings_which_beat_the_sessions(sidecar):
    model, session = sidecar.app.model, Route("theirs", "a")
    jobs = connect(model)
    model.complete("review", "", "", session=session)
    sidecar.configure({"model.provider": "ours", "model.name": "b", "model.reasoning_effort": "low"})
    model.complete("review", "", "", session=session)
    model.complete("review", "", "", session=session, dedicated=Route("cheap", "c"))
    assert [tuple(job["route"].values()) for job in jobs] == [("theirs", "a"), ("ours", "b"), ("cheap", "c")]
    assert jobs[-1]["reasoning_effort"] == "low"


@pytest.mark.parametrize("error", ["MISSING_CREDENTIAL", "NO_ADAPTER"])
def test_what_only_the_whole_harness_can_do_waits_for_it(sidecar, error):
    connect(sidecar.app.model, error, model_only=True)
    with pytest.raises(MustWait):
        sidecar.app.model.complete("review", "", "")


def test_with_no_route_reviews_wait_and_go_on_when_a_harness_connects(sidecar):
    backlog = sidecar.app.backlog
    sidecar.session("s1").turn("Remember that I use tabs", "OK")
    sidecar.call("refresh")
    backlog.run_due(time.time())
    assert "no route to a model" in sidecar.problems()[0]
    assert not backlog.is_due(time.time()) and not sidecar.app.progress.retries()
    connect(sidecar.app.model)
    assert backlog.is_due(time.time())
