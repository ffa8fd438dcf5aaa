"""Debian's web servers with their WebDAV modules, set up as their manuals show."""

from __future__ import annotations

import base64
import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from plugins.webdav.tests.servers import PASSWORD, USER, DavServer, Rclone, WsgiDav
from tests.rig import CACHE, loopback, programs


class WebServer(DavServer):
    """Runs from unpacked packages, since installing them would start a service on port 80.

    It refuses everything in `/denied`, and a large file in `/full`.
    """

    _packages: tuple[str, ...]

    def __init__(self, folder: Path, extra: str = "") -> None:
        """`extra` is added to the server's configuration."""
        # Apache will not run as root, and another user cannot enter pytest's folders.
        self._home = Path(tempfile.mkdtemp(prefix="tf-plugin-webdav-"))
        super().__init__(self._home)
        for shared in (self._home, self.folder, self.folder / "denied", self.folder / "full"):
            shared.mkdir(exist_ok=True)
            shared.chmod(0o777)
        (self.folder / "denied/file").touch()
        self._log = folder / "log"
        self._extra = extra
        self._root = _unpacked(self._packages)
        digest = base64.b64encode(hashlib.sha1(PASSWORD.encode()).digest()).decode()
        self._users = self._save("users", f"{USER}:{{SHA}}{digest}\n")

    def _save(self, name: str, text: str) -> Path:
        (self._home / name).write_text(text)
        return self._home / name

    def _variables(self) -> loopback.Variables:
        # Apache loads its database driver as the other user.
        for libraries in self._root.glob("usr/lib/*-linux-gnu"):
            shutil.copytree(libraries, self._home / "lib", dirs_exist_ok=True)
        return {"LD_LIBRARY_PATH": str(self._home / "lib")}

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Let the server end its workers."""
        super().stop(how)

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._home)


class Nginx(WebServer):
    name = "nginx"
    _packages = ("nginx", "libnginx-mod-http-dav-ext")

    def _command(self) -> Sequence[str | Path]:
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        settings = f"""
            load_module {self._root}/usr/lib/nginx/modules/ngx_http_dav_ext_module.so;
            daemon off;
            worker_processes 2;
            pid {self._home}/pid;
            events {{ worker_connections 1024; }}
            http {{
                access_log off;
                {" ".join(f"{kind}_temp_path {self._home}/{kind};" for kind in kinds)}
                server {{
                    listen {self.address};
                    root {self.folder};
                    client_max_body_size 0;
                    dav_methods PUT DELETE MKCOL COPY MOVE;
                    dav_ext_methods PROPFIND OPTIONS;
                    auth_basic tests;
                    auth_basic_user_file {self._users};
                    location /denied {{ deny all; }}
                    location /full {{ client_max_body_size 64k; }}
                    {self._extra}
                }}
            }}"""
        return [self._root / "usr/sbin/nginx", "-e", "stderr", "-c", self._save("conf", settings)]


class Apache(WebServer):
    name = "Apache"
    _packages = ("apache2-bin",)

    def _command(self) -> Sequence[str | Path]:
        modules = "mpm_event auth_basic authn_core authn_file authz_core authz_user dav dav_fs dir"
        folder = self._root / "usr/lib/apache2/modules"
        loads = (f"LoadModule {name}_module {folder}/mod_{name}.so" for name in modules.split())
        settings = f"""
            ServerName {loopback.HOST}
            Listen {self.address}
            User nobody
            Group nogroup
            PidFile pid
            DefaultRuntimeDir .
            ErrorLog {self._log}
            DavLockDB locks
            DocumentRoot {self.folder}
            <Directory {self.folder}>
                Dav On
                AuthType Basic
                AuthName tests
                AuthUserFile {self._users}
                Require valid-user
            </Directory>
            <Location /denied>
                Require all denied
            </Location>
            <Location /full>
                LimitRequestBody 65536
            </Location>
            {self._extra}"""
        file = self._save("conf", "\n".join([*loads, settings]))
        # It signals its whole process group when it stops, so it must have its own.
        return [self._root / "usr/sbin/apache2", "-DNO_DETACH", "-d", self._home, "-f", file]


class Lighttpd(WebServer):
    """It has no table of MIME types, and so sends neither a tag nor a time with a download."""

    name = "lighttpd"
    _packages = ("lighttpd", "lighttpd-mod-webdav")

    def _command(self) -> Sequence[str | Path]:
        settings = f"""
            server.modules = ("mod_access", "mod_auth", "mod_authn_file", "mod_webdav")
            server.stat-cache-engine = "disable"
            server.bind = "{loopback.HOST}"
            server.port = {self.port}
            server.document-root = "{self.folder}"
            server.upload-dirs = ("{self._home}")
            webdav.activate = "enable"
            auth.backend = "htpasswd"
            auth.backend.htpasswd.userfile = "{self._users}"
            auth.require = ("/" => (
                "method" => "basic", "realm" => "tests", "require" => "valid-user"
            ))
            $HTTP["url"] =^ "/denied" {{ url.access-deny = ("") }}
            $HTTP["url"] =^ "/full" {{ server.max-request-size = 64 }}
            {self._extra}"""
        program, modules = self._root / "usr/sbin/lighttpd", self._root / "usr/lib/lighttpd"
        return [program, "-D", "-m", modules, "-f", self._save("conf", settings)]


EVERY_KIND = [Rclone, WsgiDav, Nginx, Apache, Lighttpd]


def _unpacked(packages: Sequence[str]) -> Path:
    """Return a folder with the files of Debian packages, and of those they need that are absent."""
    root = CACHE / "debian" / "+".join(packages)
    if not root.exists():
        if not shutil.which("apt-get"):
            raise programs.Unavailable(f"apt-get is needed, to fetch {' '.join(packages)}")
        root.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
            sudo = [] if os.geteuid() == 0 else ["sudo"]
            subprocess.run([*sudo, "apt-get", "update", "--quiet"], check=True)
            fetch = ["install", "--quiet", "--yes", "--download-only", "--reinstall"]
            options = [f"-oDir::Cache::archives={scratch}", "-oDebug::NoLocking=1"]
            subprocess.run(
                ["apt-get", *fetch, "--no-install-recommends", *options, *packages], check=True
            )
            for package in Path(scratch).glob("*.deb"):
                subprocess.run(["dpkg", "--extract", package, f"{scratch}/root"], check=True)
            Path(scratch, "root").rename(root)
    return root
