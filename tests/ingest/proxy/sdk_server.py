"""A server on the official SDK, 2.x or 1.x. With the argument `http` it prints its port and serves that."""

import socket
import sys
from typing import Annotated

import uvicorn
from pydantic import BaseModel


class Answer(BaseModel):
    name: str


try:
    from mcp.server.mcpserver import Elicit, MCPServer, Resolve

    server = MCPServer("sdk")

    def ask():
        return Elicit("Who?", Answer)

    @server.tool()
    def greet(answer: Annotated[Answer, Resolve(ask)]) -> str:
        return f"Hello {answer.name}"

except ImportError:
    from mcp.server.fastmcp import Context, FastMCP

    server = FastMCP("sdk")

    @server.tool()
    async def greet(context: Context) -> str:
        return f"Hello {(await context.elicit('Who?', Answer)).data.name}"


@server.tool()
def double(n: int) -> int:
    return 2 * n


@server.tool()
def fail() -> str:
    raise ValueError("broken")


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
