"""The official SDK's client, for tests that are not async."""

import contextlib
import os

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from support.settings import PATIENCE


def text_of(result):
    return "\n".join(item.text for item in result.content if item.type == "text")


class Agent:
    def __init__(self, portal, client):
        self.portal = portal
        self.client = client

    def tools(self):
        return self.portal.call(self.client.list_tools).tools

    def begin(self, tool, **arguments):
        """Returns a future, which may be cancelled."""
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments)

    def use(self, tool, **arguments):
        result = self.begin(tool, **arguments).result()
        assert not result.is_error, text_of(result)
        return result

    def text(self, tool, **arguments):
        return text_of(self.use(tool, **arguments))

    def record(self, tool, **arguments):
        return self.use(tool, **arguments).structured_content

    def failure(self, tool, **arguments):
        result = self.begin(tool, **arguments).result()
        assert result.is_error, text_of(result)
        return text_of(result)


@contextlib.contextmanager
def connected(transport, mode):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(transport, mode=mode)) as client,
    ):
        yield Agent(portal, client)


@contextlib.asynccontextmanager
async def http_transport(url, key):
    headers = {"Authorization": f"Bearer {key}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


def over_http(api, mode="auto"):
    return connected(http_transport(f"{api.server.url}/mcp", api.token), mode)


def over_stdio(server, *flags, env=None, mode="auto"):
    """`sandlot mcp`, where it can find no server or key of the developer's."""
    program = StdioServerParameters(
        command=str(server.binary),
        args=["mcp", *map(str, flags)],
        env={"HOME": str(server.folder), "PATH": os.environ["PATH"]} | (env or {}),
    )
    return connected(program, mode)
