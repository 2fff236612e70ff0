"""A stdio MCP server. It keeps no state: each request goes to the daemon, which is started if it is absent."""

import os
import uuid
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from mcp.server.stdio import stdio_server

from sidecar import __version__
from sidecar.client import Client
from sidecar.errors import SidecarError
from sidecar.paths import Home
from sidecar.sessions.connections import SERVER

Context = ServerRequestContext[Any]

RESOURCE = types.Resource(
    uri="memory://current",
    name="memory",
    description="Long-term memory as it is now: the user's, the global and this project's, and a list of notes.",
    mime_type="text/markdown",
)
_READ_RESOURCE = (
    f"This project's memory is in the resource {RESOURCE.uri}. Read it before you start on a task."
)
_ASK_FOR_ROOTS = types.InputRequiredResult(input_requests={"roots": types.ListRootsRequest()})
_KEEPALIVE_SECONDS = 60  # between pings, so that a daemon started on demand stays while the client does


class MemoryServer:
    def __init__(self, home: Home, cwd: str, *, instructions: bool) -> None:
        self._client = Client(home)
        self._cwd = cwd
        self._id = f"mcp-{uuid.uuid4()}"  # stands for the session of a client that names none
        self.server: Server[Any] = Server(
            SERVER,
            version=__version__,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=self._list_resources,
            on_read_resource=self._read_resource,
        )
        if instructions:
            self.server.middleware.append(self._add_instructions)

    async def run(self) -> None:
        async with stdio_server() as (reader, writer), anyio.create_task_group() as tasks:
            tasks.start_soon(self._keep_daemon)
            await self.server.run(reader, writer, self.server.create_initialization_options())
            tasks.cancel_scope.cancel()

    async def _keep_daemon(self) -> None:
        """A ping never starts the daemon, so `stop` holds until the next request."""
        while True:
            await anyio.sleep(_KEEPALIVE_SECONDS)
            with suppress(SidecarError, OSError):
                await anyio.to_thread.run_sync(self._client.request, "ping", abandon_on_cancel=True)

    async def _add_instructions(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Roots cannot be asked for this early, and a client that has them may be at work in another project."""
        result = await call_next(ctx)
        if ctx.method in ("initialize", "server/discover") and isinstance(result, dict):
            has_roots = _has_roots(ctx) or "roots" in (ctx.params or {}).get("capabilities", {})
            with suppress(MCPError):  # the tools say what is wrong, when they are called
                start = await self._ask(
                    "session_start", session=self._caller(ctx, "" if has_roots else self._cwd)
                )
                if has_roots:
                    start["context"] = _READ_RESOURCE
                return result | {"instructions": _joined(start)}
        return result

    async def _list_tools(self, _ctx: Context, _params: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=each["name"],
                description=each["description"],
                input_schema=each["parameters"],
                annotations=types.ToolAnnotations(
                    read_only_hint=each["effect"] == "read",
                    destructive_hint=each["effect"] == "change",
                    open_world_hint=False,
                ),
            )
            for each in (await self._ask("list_tools"))["tools"]
        ]
        return types.ListToolsResult(tools=tools)

    async def _call_tool(
        self, ctx: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if (folder := await self._folder(ctx, params)) is None:
            return _ASK_FOR_ROOTS
        try:
            caller = self._caller(ctx, folder)
            result = await self._ask("run_tool", session=caller, name=params.name, arguments=params.arguments)
        except MCPError as error:  # as a result, so that the model reads it
            return types.CallToolResult(content=[types.TextContent(text=error.message)], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=result["text"])])

    async def _list_resources(self, _ctx: Context, _params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[RESOURCE])

    async def _read_resource(
        self, ctx: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult | types.InputRequiredResult:
        if params.uri != RESOURCE.uri:
            raise MCPError(types.INVALID_PARAMS, f"The only resource is {RESOURCE.uri}.")
        if (folder := await self._folder(ctx, params)) is None:
            return _ASK_FOR_ROOTS
        text = _joined(await self._ask("session_start", session=self._caller(ctx, folder)))
        contents = types.TextResourceContents(uri=RESOURCE.uri, mime_type=RESOURCE.mime_type, text=text)
        return types.ReadResourceResult(contents=[contents])

    async def _folder(self, ctx: Context, params: types.InputResponseRequestParams) -> str | None:
        """The client's first root on this machine, else the working folder.

        None if the roots have to be asked for in the reply, as the protocol of 2026 has no requests to a client.
        """
        if not _has_roots(ctx):
            return self._cwd
        if ctx.session.can_send_request:
            answer: Any = await ctx.session.send_request(types.ListRootsRequest(), types.ListRootsResult)
        elif not (answer := (params.input_responses or {}).get("roots")):
            return None
        roots = (urlsplit(str(root.uri)) for root in answer.roots)
        return next((url2pathname(url.path) for url in roots if url.netloc in ("", "localhost")), self._cwd)

    def _caller(self, ctx: Context, folder: str) -> dict[str, Any]:
        """Codex names its session in each call, and Claude Code in the server's environment."""
        hello, meta = ctx.session.client_params, dict(ctx.meta or {})
        client = hello.client_info.name if hello else ""
        id = (
            meta.get("threadId")
            or (client == "claude-code" and os.environ.get("CLAUDE_CODE_SESSION_ID"))
            or self._id
        )
        root = meta.get("sessionId", id) if "threadId" in meta else id
        return {"id": id, "root": root, "subagent": root != id, "cwd": folder, "client": client}

    async def _ask(self, operation: str, **arguments: object) -> Any:
        try:
            return await anyio.to_thread.run_sync(
                self._client.call, operation, arguments, abandon_on_cancel=True
            )
        except (SidecarError, OSError) as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error


def serve(home: Home, cwd: str, *, instructions: bool) -> None:
    """Until the client closes standard input."""
    anyio.run(MemoryServer(home, cwd, instructions=instructions).run)


def _has_roots(ctx: Context) -> bool:
    capabilities = ctx.session.client_capabilities
    return capabilities is not None and capabilities.roots is not None


def _joined(start: dict[str, str]) -> str:
    return "\n\n".join(filter(None, start.values()))
