"""Taking the memory elsewhere."""

import json
from pathlib import Path
from typing import Any

import click

from sidecar.cli.group import call, cli, cwd, workspace_option
from sidecar.cli.output import as_json, print_json, safe, say, warn
from sidecar.errors import Conflict, NotFound, SidecarError


@cli.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path, allow_dash=True))
@click.option(
    "--format",
    "kind",
    type=click.Choice(["json", "agents"]),
    help="Everything as JSON for `import`, or a fragment for AGENTS.md. Default: agents for a .md file, else json.",
)
@workspace_option
@click.option("--only-project", is_flag=True, help="Leave what is about you out of the fragment.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def export(
    file: Path | None, kind: str | None, workspace: str | None, only_project: bool, force: bool
) -> None:
    """Write the memory to FILE, or print it. A fragment includes the project of the current folder."""
    from sidecar.files import write_file

    file = None if file == Path("-") else file
    is_fragment = kind == "agents" or (not kind and file and file.suffix.lower() == ".md")
    if not is_fragment and (workspace or only_project):
        raise click.UsageError("The JSON always holds every project. A workspace goes with --format agents.")
    if file and file.exists() and not force:
        raise Conflict(f"{file} exists, and was left as it is. Give another name, or --force to replace it.")
    result = _fragment(workspace, only_project) if is_fragment else call("export")
    if file:
        text = result["text"] if is_fragment else json.dumps(result, ensure_ascii=False, indent=2) + "\n"
        write_file(file.resolve(), text.encode())
        if not as_json({"path": str(file.resolve())}):
            say(f"Wrote {file}." + ("" if is_fragment else " `dsh-sidecar import` reads it back."))
    elif not is_fragment:
        print_json(result)
    elif not as_json(result):
        click.echo(safe(result["text"]), nl=False)


def _fragment(workspace: str | None, only_project: bool) -> Any:
    try:
        return call("export_agents", workspace=workspace or cwd(), only_project=only_project)
    except SidecarError as error:
        if error.code != NotFound.code or workspace or only_project:
            raise
    warn(f"{cwd()} is not in a workspace, so no project's memory is included. --workspace names one.")
    return call("export_agents")
