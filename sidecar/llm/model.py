"""One `complete`, over an endpoint or the relay, within the day's token limit."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from sidecar.agents.dsh.model_only import ModelOnlyHarness
from sidecar.agents.dsh.version import find_dsh
from sidecar.llm.calls import Call, MustWait, NoRoute, Refused, Reply, Route, estimate_tokens
from sidecar.llm.endpoint import call_endpoint
from sidecar.llm.relay import Harness, HarnessLeft, Relay
from sidecar.llm.spend import Spend
from sidecar.paths import Home
from sidecar.settings import ConfigFile

_SHORTEST_REPLY = 256
_BOOT_SECONDS = 60
_UNSET = Route()


class Model:
    def __init__(self, home: Home, config: ConfigFile, spend: Spend) -> None:
        self.relay = Relay()
        self.spend = spend
        self._config = config
        self._own = ModelOnlyHarness(home)
        self._ledger = threading.Lock()
        self._boot = threading.Lock()
        self._workers = 0
        self._closed = False

    def is_reachable(self) -> bool:
        """Whether a call could start at once."""
        return bool(self._config.current.model.base_url or self.relay.harnesses)

    @contextmanager
    def working(self) -> Iterator[None]:
        """A model-only `dsh` that one call had to start serves the next ones too, until the work is done."""
        with self._ledger:
            self._workers += 1
        try:
            yield
        finally:
            with self._ledger:
                self._workers -= 1
                if not self._workers:
                    self._stop_own()

    def complete(
        self,
        purpose: str,
        system: str,
        prompt: str,
        *,
        dedicated: Route = _UNSET,
        session: Route = _UNSET,
        timeout: float | None = None,
    ) -> Reply:
        """The route is the purpose's `dedicated` one, else that of the settings, else the `session`'s."""
        settings = self._config.current.model
        routes = dedicated, Route(settings.provider, settings.name), session
        model = next((route.model for route in routes if route.model), "")
        provider = next((route.provider for route in routes if route.provider), "")
        day, cost = date.today(), estimate_tokens(system + prompt)
        # The most that it can cost is booked first, so the limit holds through a crash and parallel calls.
        with self._ledger:
            left = settings.daily_token_limit - sum(self.spend.by_purpose(day, day).values()) - cost
            if left < min(_SHORTEST_REPLY, settings.max_tokens):
                raise MustWait(
                    f"The daily limit of {settings.daily_token_limit:,} tokens leaves no room for the next call. "
                    "Work goes on tomorrow, or raise model.daily_token_limit."
                )
            room = min(settings.max_tokens, left)
            self.spend.add(day, purpose, cost + room, 1)
        timeout = timeout or settings.timeout_seconds
        call = Call(system, prompt, Route(provider, model), room, timeout, settings.reasoning_effort)
        spent = cost
        try:
            reply = call_endpoint(settings, call) if settings.base_url else self._relayed(call)
            spent = reply.tokens or cost + estimate_tokens(reply.text)
            return Reply(reply.text.encode(errors="replace").decode(), spent)
        except (Refused, MustWait):
            spent = 0
            raise
        finally:
            self.spend.add(day, purpose, spent - cost - room, 0)

    def close(self) -> None:
        self._closed = True
        self._stop_own()
        for harness in self.relay.harnesses:
            self.relay.disconnect(harness)

    def _relayed(self, call: Call) -> Reply:
        with self.working():
            try:
                return self._through(self._harness(), call)
            except HarnessLeft:  # a headless run exits just as its last turn comes up for review
                return self._through(self._harness(), call)

    def _through(self, harness: Harness, call: Call) -> Reply:
        try:
            return self.relay.call(harness, call)
        except Refused as error:
            if harness.model_only and "MISSING_CREDENTIAL" in str(error):
                raise MustWait("DSH has no stored key, so model calls wait until DSH runs.") from None
            if harness.model_only and "NO_ADAPTER" in str(error):  # an account, or a plugin's provider
                raise MustWait(
                    "This provider needs the whole of DSH, so model calls wait until it runs."
                ) from None
            raise

    def _harness(self) -> Harness:
        with self._boot:
            if harness := self.relay.wait(0):
                return harness
            settings = self._config.current
            dsh = find_dsh(settings.harness)
            if self._closed or not dsh or not settings.model.start_harness:
                raise NoRoute
            self._own.start(dsh)
            deadline = time.monotonic() + _BOOT_SECONDS
            while self._own.is_running() and time.monotonic() < deadline:
                if harness := self.relay.wait(0.2):
                    return harness
            raise Refused(f"The model-only dsh did not start: {self._own.last_words()}")

    def _stop_own(self) -> None:
        for harness in self.relay.harnesses:
            if harness.model_only:
                self.relay.disconnect(harness)
        self._own.stop()
