"""Drives a server with the Python SDK and prints what it saw.

Usage: client.py auto|legacy (URL | COMMAND ARG...)
"""

import json
import sys

import anyio
from mcp import Client, StdioServerParameters
from mcp_types import ElicitRequestParams, ElicitResult, TextContent


async def answer(_context: object, _params: ElicitRequestParams) -> ElicitResult:
    return ElicitResult(action="accept", content={"name": "python"})


async def call(client: Client, name: str, **arguments: str) -> str:
    result = await client.call_tool(name, arguments)
    text = "".join(block.text for block in result.content if isinstance(block, TextContent))
    return "error: " + text if result.is_error else text


async def main(mode: str, target: str, *args: str) -> None:
    server = target if target.startswith("http://") else StdioServerParameters(command=target, args=list(args))
    async with Client(server, mode=mode, elicitation_callback=answer) as client:
        report = {
            "tools": [tool.name for tool in (await client.list_tools()).tools],
            "protocol": await call(client, "protocol"),
            "echo": await call(client, "echo", text="héllo\n世界"),
            "fail": await call(client, "fail"),
            "greet": await call(client, "greet"),
        }
    print(json.dumps(report))


anyio.run(main, *sys.argv[1:])
