"""The tokens spent on each local day, by purpose and by project."""

from datetime import date, timedelta
from typing import Any

from sidecar.state import State


class Spend:
    def __init__(self, state: State) -> None:
        self._state = state

    def add(self, day: date, purpose: str, tokens: int, calls: int, project: str | None = None) -> None:
        self._state.rows(
            "INSERT INTO spend VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET tokens = tokens + excluded.tokens, calls = calls + excluded.calls",
            day.isoformat(),
            purpose,
            tokens,
            calls,
        )
        if project:
            self._state.rows(
                "INSERT INTO project_spend VALUES (?, ?, ?) "
                "ON CONFLICT DO UPDATE SET tokens = tokens + excluded.tokens",
                day.isoformat(),
                project,
                tokens,
            )

    def by_purpose(self, first: date, last: date) -> dict[str, int]:
        query = "SELECT purpose, sum(tokens) FROM spend WHERE day BETWEEN ? AND ? GROUP BY purpose"
        return dict(self._state.rows(query, first.isoformat(), last.isoformat()))

    def days(self, last: date, count: int) -> list[dict[str, Any]]:
        """The last `count` days, oldest first, idle ones included. `projects` lacks what was spent for none."""
        days = [last - timedelta(days=back) for back in reversed(range(count))]
        query = "SELECT project, tokens FROM project_spend WHERE day = ? AND tokens > 0"
        return [
            {
                "day": day.isoformat(),
                "tokens": self.by_purpose(day, day),
                "projects": dict(self._state.rows(query, day.isoformat())),
            }
            for day in days
        ]
