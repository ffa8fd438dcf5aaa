"""The plugin passes the conformance suite and the training jobs."""

import pytest

from plugins.webdav.tests import servers
from plugins.webdav.tests.web_servers import EVERY_KIND, Apache, Lighttpd, Nginx, WebServer
from tests.rig import environments, loopback, suite

CLAIMS = ["--profile=object-store", "--with=real-directories,strict-parents,visible-after-flush"]

LISTS_A_DOT_FILE = """
    copy_file::full_directory delete_dir::with_a_hidden_file
    delete_recursively::spares_its_neighbours get_children::one_level_only
    get_matching_paths::negated_brackets get_matching_paths::several_levels
    get_matching_paths::star_matches_hidden_names get_matching_paths::star_stays_in_one_level
    mirror::delete_dir_spares_a_dot_file names::dots rename_file::directory_into_itself
    rename_file::directory_onto_a_full_one rename_file::directory_onto_itself
    rename_file::full_directory
"""

# Each needs a fact that the server hides. nginx cannot list a folder with a dangling link.
LIMITS = {
    Nginx: [*LISTS_A_DOT_FILE.split(), "mirror::dangling_link"],
    Apache: ["mirror::link_to_a_directory", "mirror::link_to_a_file"],
    Lighttpd: ["mirror::link_to_a_directory"],
}

# The usual run has the server that forgives least.
pytestmark = pytest.mark.parametrize(
    "kind", [pytest.param(it, marks=() if it is Nginx else pytest.mark.full) for it in EVERY_KIND]
)


def test_conformance(library, server, folder):
    flags = [*CLAIMS, f"--root=dav://{server.address}/{folder.name}"]
    groups = {"fork", "rivals"}
    if isinstance(server, WebServer):
        flags += [f"--{name}=dav://{server.address}/{name}" for name in ("denied", "full")]
        flags += [f"--mirror={folder}", *(f"--expect-fail={it}" for it in LIMITS[type(server)])]
        groups |= {"denied", "full", "mirror"}
    environment = loopback.environment(
        {**servers.login(server.address), "TF_PLUGIN_DAV_RETRY_INITIAL_DELAY": "1ms"}
    )
    # A limit on a request's body does not stop the server's own copy or move.
    may_skip = f"{suite.LEFT_OUT}|link|took 1 MiB"
    assert groups <= suite.assert_conforms(library, flags, environment, may_skip)
    assert list(folder.iterdir()) == []


def test_network_faults(library, server, folder):
    login = [f"--env={name}={value}" for name, value in servers.login("{proxy}").items()]
    flags = [*CLAIMS, *login, f"--root=dav://{{proxy}}/{folder.name}"]
    environment = loopback.environment(suite.quick_faults("dav"))
    suite.assert_survives_faults(library, server.address, flags, environment)
    assert list(folder.iterdir()) == []


def test_jobs(library, server, folder):
    root = f"dav://{server.address}/{folder.name}"
    release = environments.chosen_releases()[-1]
    environment = loopback.environment(servers.login(server.address))
    suite.assert_jobs_pass(release, library, root, environment)
    assert list(folder.iterdir()) == []
