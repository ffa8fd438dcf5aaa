"""A stand-in for Microsoft Entra and a managed identity's endpoint, and a gate for their tokens.

The requests and replies are those in the source of Microsoft's azure_identity crate.
"""

from __future__ import annotations

import copy
import json
import secrets
import ssl
import time
from urllib.parse import parse_qsl, urlsplit

from tests.rig import faults
from tests.rig.loopback import HttpHandler, HttpServer
from tests.rig.proxy import Exchange, Fault
from tests.rig.stores import Container

TENANT = "tenant-of-the-tests"
CLIENT = "client-of-the-tests"
# A client's secret, a workload's federated token and the header of a managed identity.
SECRET = "s3cr3t~of+the&tests"

_RESOURCE = "https://storage.azure.com"


class Entra(HttpServer):
    """Issues tokens to those who know `SECRET`."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        super().__init__(_Handler, tls=tls)
        self.lifetime = 3600
        # How many of the next requests meet an outage.
        self.outages = 0
        self.issued: list[str] = []
        # The parameters of every request.
        self.requests: list[dict[str, str]] = []

    def gate(self, container: Container) -> Fault:
        """Let requests with our tokens into `container`, as Azurite cannot check them."""
        signature = container.sas()

        def admit(exchange: Exchange) -> None:
            given = exchange.headers.get("Authorization")
            if given and given.removeprefix("Bearer ") not in self.issued:
                return faults.error(401, "InvalidAuthenticationInfo")(exchange)
            if given:
                exchange.headers = copy.deepcopy(exchange.headers)  # The record keeps the token.
                del exchange.headers["Authorization"]
                exchange.path += ("&" if "?" in exchange.path else "?") + signature
            exchange.pass_through()

        return admit


class _Handler(HttpHandler):
    server: Entra

    def serve(self) -> None:
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        request = dict(parse_qsl(url.query) + parse_qsl(form))
        self.server.requests.append(request)
        if self.server.outages:
            self.server.outages -= 1
            return self.send(503, b"<html>Try again later</html>")
        token, lifetime = secrets.token_hex(), self.server.lifetime
        reply: dict[str, object] = {"access_token": token, "token_type": "Bearer"}
        if url.path == "/managed":
            given = (self.headers["X-Identity-Header"], request["resource"])
            is_right = given == (SECRET, _RESOURCE)
            reply.update(resource=_RESOURCE, expires_on=str(int(time.time()) + lifetime))
        else:
            is_right = (
                url.path == f"/{TENANT}/oauth2/v2.0/token"
                and (request["client_id"], request["scope"]) == (CLIENT, f"{_RESOURCE}/.default")
                and request.get("client_secret", request.get("client_assertion")) == SECRET
            )
            reply.update(expires_in=lifetime)
        if not is_right:
            description = "AADSTS7000215: Invalid client secret provided."
            return self.send(401, json.dumps({"error_description": description}).encode())
        self.server.issued.append(token)
        self.send(200, json.dumps(reply).encode())
