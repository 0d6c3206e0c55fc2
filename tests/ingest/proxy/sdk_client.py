"""A client on the official SDK, 2.x or 1.x. Each argument is a server as MCP clients configure one, in JSON."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

import mcp
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult, Implementation


async def elicit(context, params):
    return ElicitResult(action="accept", content={"name": "you"})


@asynccontextmanager
async def connect(name, url=None, mode="auto", **command):
    options = {"elicitation_callback": elicit, "client_info": Implementation(name=name, version="1")}
    server = url or mcp.StdioServerParameters(**command)
    if hasattr(mcp, "Client"):
        async with mcp.Client(server, mode=mode, **options) as client:
            yield client
        return
    async with (
        streamable_http_client(url) if url else mcp.stdio_client(server) as streams,
        mcp.ClientSession(*streams[:2], **options) as client,
    ):
        await client.initialize()
        yield client


async def work(server):
    async with connect(**server) as client:
        await client.list_tools()
        answers = await asyncio.gather(*(client.call_tool("double", {"n": n}) for n in range(5)))
        answers.append(await client.call_tool("greet", {}))
        await client.call_tool("fail", {})
    print(*(answer.content[0].text for answer in answers))


for argument in sys.argv[1:]:
    asyncio.run(work(json.loads(argument)))
