"""Bringing in another tool's memory, or an export."""

from contextlib import suppress

from sidecar.errors import Invalid, NotFound
from sidecar.harness.rivals import Rival, disable_rival, rival_rows
from sidecar.importers import importer
from sidecar.importers.store import ImportContext
from sidecar.operations import Result, operation
from sidecar.operations.parts import Parts


@operation
def find_stores(parts: Parts) -> Result:
    """Other tools' stores on this machine: those not imported yet, and those that were."""
    return importer.find_stores(ImportContext(parts.home, parts.logs), parts.state)


@operation
def import_store(
    parts: Parts,
    *,
    source: str | None = None,
    path: str | None = None,
    projects: dict[str, str] | None = None,
    dry_run: bool = False,
    again: bool = False,
) -> Result:
    """Import a store as one commit. `projects` maps its projects to workspaces, or to `user`.

    `again` forgets earlier imports, and so also brings back what was removed since.
    """
    parts.apply_settings()
    parts.bindings.refresh()
    directories = sorted({session.cwd for session in parts.index.sessions().values()})
    context = ImportContext(
        parts.home, parts.logs, list(parts.history.projects.scopes), directories, projects or {}
    )
    result = importer.Importer(
        parts.history,
        parts.state,
        parts.config,
        parts.bindings,
        parts.proposals,
        parts.progress,
        parts.shelf,
        parts.scrub,
        parts.apply_settings,
        dry_run=dry_run,
        again=again,
    ).run(source, path, context)
    if not dry_run:
        with parts.history.lock:
            parts.sections.renew()
        parts.index.memory_changed()
        if result["private"]:
            parts.index.rescan()
    rivals = []
    with suppress(Invalid):  # the reader has listed a patch that cannot be read
        rivals = [
            _describe_rival(rival) for rival in rival_rows(parts.home) if rival.name == result["source"]
        ]
    return result | {"rivals": rivals}


@operation
def disable_plugin(parts: Parts, *, name: str) -> Result:
    """Switch another memory plugin off in every profile, by a row in the home's patch."""
    if not (rivals := disable_rival(parts.home, name)):
        raise NotFound(f"{name[:80]} is not a memory plugin that is enabled in {parts.home.root}.")
    return {"patch": str(parts.home.patch), "rivals": list(map(_describe_rival, rivals))}


def _describe_rival(rival: Rival) -> Result:
    return {"patch": str(rival.patch), "id": rival.id, "name": rival.name}
