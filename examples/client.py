"""Diagnoses a profile through MCP and follows the first finding up. Needs `pip install mcp`.

python examples/client.py examples/generated/before.db
RIDGELINE_TOKEN=... python examples/client.py run.db --server http://127.0.0.1:8765/mcp
"""

import argparse
import asyncio
import os
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client


def connect(server: str) -> Client:
    if not server.startswith(("http://", "https://")):
        return Client(stdio_client(StdioServerParameters(command=server, args=["serve"])))
    headers = {"Authorization": f"Bearer {os.environ['RIDGELINE_TOKEN']}"}
    if server.endswith("/sse"):
        return Client(sse_client(server, headers=headers))
    http = httpx2.AsyncClient(headers=headers, timeout=300)
    return Client(streamable_http_client(server, http_client=http))


async def show(client: Client, tool: str, arguments: dict[str, Any]) -> Any:
    result = await client.call_tool(tool, arguments)
    answer = result.structured_content
    print(f"{tool}: {answer['summary'] if answer else result.content}")
    return answer


async def diagnose(server: str, path: str) -> bool:
    async with connect(server) as client:
        print(f"{len((await client.list_tools()).tools)} tools")
        answer = await show(client, "profile_diagnose", {"path": path})
        for finding in answer["findings"][:1] if answer else []:
            await show(client, **finding["next_call"])
        return answer is not None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Diagnose a GPU profile through MCP.")
    parser.add_argument("path", help="a profile, as the server sees it")
    parser.add_argument("--server", default="ridgeline", help="the program to start, or a URL")
    options = parser.parse_args()
    raise SystemExit(0 if asyncio.run(diagnose(options.server, options.path)) else 2)
