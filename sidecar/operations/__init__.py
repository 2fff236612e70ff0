"""Every verb, defined once with typed arguments. The API, the tools, the CLI and the page all call these.

An operation takes the `Parts` and gives JSON. A tool also takes its `Caller`, and gives text for a model.
"""

import difflib
import importlib
import inspect
import json
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from sidecar.errors import Invalid, NotFound

Result = dict[str, Any]
F = TypeVar("F", bound=Callable[..., Any])


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Verb:
    function: Callable[..., Any]

    @cached_property
    def arguments(self) -> type[Arguments]:
        """Its keyword-only parameters."""
        fields: dict[str, Any] = {
            name: (each.annotation, ... if each.default is each.empty else each.default)
            for name, each in inspect.signature(self.function).parameters.items()
            if each.kind is each.KEYWORD_ONLY
        }
        return create_model(self.function.__name__, __base__=Arguments, **fields)

    def __call__(self, *context: object, given: object) -> Any:
        name = self.function.__name__
        if not isinstance(given, dict):
            raise Invalid(f"The arguments of {name} must be a JSON object.")
        present = {key: value for key, value in given.items() if value is not None}
        try:
            checked = self.arguments.model_validate_json(json.dumps(present, ensure_ascii=False).encode())
        except UnicodeEncodeError as error:
            raise Invalid(
                f"Wrong arguments for {name}: a text holds U+{ord(error.object[error.start]):04X}, which is "
                "half of a character, or a byte that is not UTF-8. Remove it, and try again."
            ) from None
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, each['loc']))[:60]}: {each['msg']}" for each in error.errors()[:5]]
            known = ", ".join(self.arguments.model_fields) or "no arguments"
            raise Invalid(f"Wrong arguments for {name} ({'; '.join(faults)}). It takes {known}.") from None
        return self.function(*context, **dict(checked))


_OPERATIONS: dict[str, Verb] = {}
_TOOLS: dict[str, Verb] = {}


def operation(function: F) -> F:
    _OPERATIONS[function.__name__] = Verb(function)
    return function


def tool(function: F) -> F:
    _TOOLS[function.__name__] = Verb(function)
    return function


def operations() -> Mapping[str, Verb]:
    _import_all()
    return _OPERATIONS


def tools() -> Mapping[str, Verb]:
    _import_all()
    return _TOOLS


def find(verbs: Mapping[str, Verb], name: str) -> Verb:
    if name not in verbs:
        nearest = difflib.get_close_matches(name[:60], verbs, 1, 0)[0]
        raise NotFound(f"There is no {name[:60]!r}. The nearest is {nearest}.")
    return verbs[name]


@cache
def _import_all() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
