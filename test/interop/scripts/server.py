"""A server on the Python SDK. Usage: server.py stdio | PORT=n server.py http"""

import os
import sys

import anyio
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("python", log_level="WARNING")
cancellations: int = 0


@server.tool()
def echo(text: str) -> str:
    return text


@server.tool()
def cancelled() -> str:
    return str(cancellations)


@server.tool()
async def wait(ctx: Context) -> str:
    global cancellations
    try:
        await ctx.report_progress(1)
        await anyio.sleep_forever()
    except anyio.get_cancelled_exc_class():
        cancellations += 1
        raise
    return "too late"


if sys.argv[1] == "http":
    server.run("streamable-http", host="127.0.0.1", port=int(os.environ["PORT"]))
else:
    server.run("stdio")
