"""A server and an authorization server on the official SDK. It prints the server's port.

Tokens are JWTs for the resource that the client asked for, and the server takes only those for itself. Every
credential goes into the file that the first argument names. With `apart`, the issuer has an origin of its own; with
`iss`, it names itself to the browser (RFC 9207); with `legacy`, the server has no metadata of its own.
"""

import asyncio
import secrets
import socket
import sys
import time
from pathlib import Path

import jwt
import uvicorn
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    ProviderTokenVerifier,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.routes import build_metadata, create_auth_routes
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

CREDENTIALS, *MODES = sys.argv[1:]
listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(1 + ("apart" in MODES))]
origins = [f"http://127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]
RESOURCE, ISSUER = f"{origins[0]}/mcp", origins[-1]


def noted(kind, credential):
    with Path(CREDENTIALS).open("a") as file:
        print(kind, credential, file=file)
    return credential


class Provider:
    def __init__(self):
        self.clients, self.issued = {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client
        if client.client_secret:
            noted("secret", client.client_secret)

    async def authorize(self, client, params):
        code = noted("code", secrets.token_urlsafe())
        self.issued[code] = AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=["tools/call"],
            client_id=client.client_id,
            expires_at=time.time() + 300,
        )
        named = ISSUER if "iss" in MODES else None
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state, iss=named)

    async def load_authorization_code(self, client, code):
        return self.issued.get(code)

    load_refresh_token = load_authorization_code

    async def load_access_token(self, token):
        return self.issued.get(token)

    async def exchange_authorization_code(self, client, grant, scopes=None):
        claims = {"sub": "alice@example.com", "aud": grant.resource, "jti": secrets.token_hex()}
        access = noted("access", jwt.encode(claims, secrets.token_bytes(32)))
        refresh = noted("refresh", secrets.token_urlsafe())
        same = {"client_id": client.client_id, "scopes": grant.scopes, "resource": grant.resource}
        self.issued |= {
            access: AccessToken(token=access, **same),
            refresh: RefreshToken(token=refresh, **same),
        }
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


provider = Provider()
registration = ClientRegistrationOptions(enabled=True, default_scopes=["tools/call"])
settings = AuthSettings(
    issuer_url=ISSUER,
    resource_server_url=RESOURCE,
    validate_token_resource=True,
    required_scopes=["tools/call"],
)
server = MCPServer("sdk", auth=settings, token_verifier=ProviderTokenVerifier(provider), log_level="ERROR")


@server.tool()
def double(n: int) -> int:
    return 2 * n


@server.tool()
def expire() -> str:
    """Only the refresh tokens stay good."""
    provider.issued = {key: each for key, each in provider.issued.items() if isinstance(each, RefreshToken)}
    return "expired"


def strict(app):
    """Refuses a token request for another resource, as RFC 8707 lets an issuer, and notes each verifier."""

    async def checked(scope, receive, send):
        if scope.get("path") != "/token":
            return await app(scope, receive, send)
        request = Request(scope, receive)
        body, form = await request.body(), await request.form()
        if "code_verifier" in form:
            noted("verifier", form["code_verifier"])
        noted("grant", f"{form['grant_type']}-{secrets.token_hex()}")
        if form.getlist("resource") != [RESOURCE]:
            return await JSONResponse({"error": "invalid_target"}, 400)(scope, receive, send)

        async def again():
            return {"type": "http.request", "body": body}

        return await app(scope, again, send)

    return checked


def without_metadata(app):
    async def older(scope, receive, send):
        async def sent(message):
            if message.get("status") == 401:
                message["headers"] = [pair for pair in message["headers"] if pair[0] != b"www-authenticate"]
            await send(message)

        if "oauth-protected-resource" in scope.get("path", ""):
            return await JSONResponse({}, 404)(scope, receive, send)
        return await app(scope, receive, sent)

    return older


routes = create_auth_routes(provider, settings.issuer_url, client_registration_options=registration)
if "iss" in MODES:
    metadata = build_metadata(settings.issuer_url, None, registration, RevocationOptions())
    metadata.authorization_response_iss_parameter_supported = True
    document = metadata.model_dump(mode="json", exclude_none=True)
    routes.insert(0, Route("/.well-known/oauth-authorization-server", lambda _: JSONResponse(document)))
apps = [server.streamable_http_app(), *([Starlette()] if "apart" in MODES else [])]
apps[-1].router.routes.extend(routes)
if "legacy" in MODES:
    apps[0] = without_metadata(apps[0])


async def serve():
    servers = (uvicorn.Server(uvicorn.Config(strict(app), log_level="error")) for app in apps)
    await asyncio.gather(*(each.serve([listener]) for each, listener in zip(servers, listeners, strict=True)))


print(listeners[0].getsockname()[1], flush=True)
asyncio.run(serve())
