"""What `doctor` can learn only from inside the daemon."""

import os

from sidecar.operations import Result, operation
from sidecar.operations.parts import Parts
from sidecar.sections.texts import TEXTS


@operation
def check_model(parts: Parts, *, call: bool = False) -> Result:
    """Whether the daemon has the endpoint's key. With `call`, one tiny model call, which fails if the route does."""
    name = parts.config.current.model.api_key_env
    tokens = parts.model.complete("doctor", TEXTS["probe"], TEXTS["probe"], timeout=60).tokens if call else 0
    return {"has_key": bool(name and os.environ.get(name, "").strip()), "tokens": tokens}
