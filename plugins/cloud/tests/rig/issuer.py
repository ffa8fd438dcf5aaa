"""A stand-in for the AWS services that hand out temporary credentials.

What it hands out comes from the S3 server, which therefore checks every signature and token.
"""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from datetime import datetime, timezone
from urllib.parse import parse_qsl, urlsplit

from tests.rig.loopback import HttpHandler, HttpServer
from tests.rig.stores import aws_client

ROLE = "arn:aws:iam::111111111111:role/trainer"


@dataclass(frozen=True)
class Credentials:
    key_id: str
    secret: str
    token: str
    expires: int

    @property
    def fields(self) -> dict[str, str]:
        """The credentials under the names that STS and `credential_process` use."""
        expiration = datetime.fromtimestamp(self.expires, timezone.utc)
        return {
            "AccessKeyId": self.key_id,
            "SecretAccessKey": self.secret,
            "SessionToken": self.token,
            "Expiration": expiration.strftime("%Y-%m-%dT%H:%M:%SZ"),
        }


class Issuer(HttpServer):
    """Serves STS, single sign-on, a container's endpoint and a `credential_process`."""

    def __init__(self, s3_endpoint: str) -> None:
        super().__init__(_Handler)
        self._sts = aws_client("sts", s3_endpoint)
        self.lifetime = 3600
        self.refuses = False
        self.issued: list[Credentials] = []
        # The headers and parameters of every request, with names in lower case.
        self.requests: list[dict[str, str]] = []

    def issue(self) -> Credentials:
        real = self._sts.assume_role(RoleArn=ROLE, RoleSessionName="tests")["Credentials"]
        expires = int(time.time()) + self.lifetime
        self.issued.append(
            Credentials(real["AccessKeyId"], real["SecretAccessKey"], real["SessionToken"], expires)
        )
        return self.issued[-1]


class _Handler(HttpHandler):
    server: Issuer

    def serve(self) -> None:
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        pairs = [*self.headers.items(), *parse_qsl(url.query), *parse_qsl(form)]
        request = {name.lower(): value for name, value in pairs}
        self.server.requests.append(request)
        if self.server.refuses:
            self.send(403)
        elif url.path == "/process":
            self.send(200, json.dumps({"Version": 1, **self.server.issue().fields}).encode())
        elif url.path == "/container":
            fields = self.server.issue().fields
            fields["Token"] = fields.pop("SessionToken")
            self.send(200, json.dumps(fields).encode())
        elif url.path == "/federation/credentials":
            issued = self.server.issue()
            role = {name[0].lower() + name[1:]: value for name, value in issued.fields.items()}
            reply = {"roleCredentials": {**role, "expiration": issued.expires * 1000}}
            self.send(200, json.dumps(reply).encode())
        elif "action" in request:
            action = request["action"]
            xml = "".join(f"<{k}>{v}</{k}>" for k, v in self.server.issue().fields.items())
            for element in ("Credentials", f"{action}Result", f"{action}Response"):
                xml = f"<{element}>{xml}</{element}>"
            self.send(200, xml.encode())
        else:
            self.send(404)
