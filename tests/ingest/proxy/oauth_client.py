"""A client on the official SDK, 2.x or 1.x, that logs in to the URL that it is given. It plays the browser too.

Its tokens then expire. It waits for a line on standard input, and calls again.
"""

import asyncio
import sys
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlsplit
from urllib.request import ProxyHandler, build_opener

import mcp
from mcp.client.streamable_http import streamable_http_client

URL = sys.argv[1]

if hasattr(mcp, "Client"):
    import httpx2 as httpx
    from mcp.client.oauth import BrowserAuth

    async def browse(url):
        asyncio.get_running_loop().run_in_executor(None, build_opener(ProxyHandler({})).open, url)

    confidential = {"token_endpoint_auth_method": "client_secret_basic"}
    auth = BrowserAuth("editor", open_url=browse, registration_params=confidential)
else:
    import httpx
    from mcp.client.auth import OAuthClientProvider
    from mcp.shared.auth import OAuthClientMetadata

    class Browser:
        """And the client's memory. No request goes to the client's own address."""

        home, tokens, client = "http://127.0.0.1:8765/back", None, None

        async def get_tokens(self):
            return self.tokens

        async def set_tokens(self, tokens):
            self.tokens = tokens

        async def get_client_info(self):
            return self.client

        async def set_client_info(self, client):
            self.client = client

        async def open(self, url):
            while not url.startswith(self.home):
                url = httpx.get(url, trust_env=False).headers["Location"]
            self.answer = dict(parse_qsl(urlsplit(url).query))

        async def came_back(self):
            return self.answer["code"], self.answer["state"]

    browser = Browser()
    about = OAuthClientMetadata(redirect_uris=[browser.home], token_endpoint_auth_method="client_secret_post")
    auth = OAuthClientProvider(URL, about, browser, browser.open, browser.came_back)


@asynccontextmanager
async def connect():
    async with httpx.AsyncClient(auth=auth, trust_env=False, timeout=60) as http:
        transport = streamable_http_client(URL, http_client=http)
        if hasattr(mcp, "Client"):
            async with mcp.Client(transport) as client:
                yield client
            return
        async with transport as streams, mcp.ClientSession(*streams[:2]) as client:
            await client.initialize()
            yield client


async def work():
    async with connect() as client:
        print((await client.call_tool("double", {"n": 1})).content[0].text, flush=True)
        await client.call_tool("expire", {})
    print("waiting", flush=True)
    sys.stdin.readline()
    async with connect() as client:
        print((await client.call_tool("double", {"n": 2})).content[0].text)


asyncio.run(work())
