"""The plugin passes the conformance suite."""

import pytest

from plugins.cloud.tests.support import SERVERS, VENDORS, at, on
from tests.rig import KIB, faults, loopback, suite
from tests.rig.stores import Bucket

# It turns a file into a directory when a key is stored beneath it, and a backslash into a slash.
SEAWEEDFS_LIMITS = [
    *(
        f"{group}::beneath_a_{file}"
        for group in ("create_dir", "new_appendable_file", "new_writable_file")
        for file in ("file", "nested_file")
    ),
    "copy_file::to_beneath_itself",
    "names::backslashes",
]

# It answers a long key with a server error.
GARAGE_LIMITS = ["names::deep"]

QUOTA = 256 * KIB

# Azurite is slow.
with_azure_only_in_full = pytest.mark.parametrize(
    "scheme", ["s3", "http", pytest.param("az", marks=pytest.mark.full)]
)


@with_azure_only_in_full
def test_conformance(library, store):
    check(library, store, f"http://{loopback.HOST}:{store.port}")


@at(*(vendor for vendor in VENDORS if vendor not in SERVERS), slow=VENDORS)
def test_conformance_with_each_vendor(library, store, proxy):
    check(library, store, proxy.url)


@at("ceph", "garage")
def test_conformance_with_a_foreign_bucket_and_a_quota(library, store, vendor):
    server, small = store.server, Bucket(store.server)
    server.add_foreign_bucket(f"{store.name}-foreign")
    server.set_quota(small.name, QUOTA)
    folders = [f"--denied=s3://{store.name}-foreign/theirs", f"--full=s3://{small.name}"]
    limits = [f"--expect-fail={case}" for case in GARAGE_LIMITS if vendor == "garage"]
    # Garage lets some large writes past a quota.
    skips = ["took 1 MiB"] if vendor == "garage" else []
    groups = check(library, store, server.url, *folders, *limits, more_skips=skips)
    assert {"denied", "full"} <= groups


@pytest.mark.parametrize("scheme", ["s3", pytest.param("az", marks=pytest.mark.full)])
def test_refusals_and_a_full_store(library, store, root, proxy):
    def names(request, folder):
        source = request.headers["x-amz-copy-source"] or request.headers["x-ms-copy-source"] or ""
        return folder in request.path + request.query.get("prefix", "") + source

    def is_too_large(request):
        is_large = request.kind == "copy" or int(request.headers["Content-Length"] or 0) > QUOTA
        return "/cramped/" in request.path and is_large

    proxy.inject(faults.forbidden, where=lambda request: names(request, "theirs"))
    proxy.inject(faults.error(507, "InsufficientStorage"), where=is_too_large)
    flags, may_skip = settings(store, proxy.url)
    flags += [f"--denied={root}/theirs", f"--full={root}/cramped"]
    flags += ["--filter=denied::", "--filter=full::"]
    groups = suite.assert_conforms(library, flags, loopback.environment({}), may_skip)
    assert groups == {"denied", "full"}


@pytest.mark.full
@at("seaweed")
def test_conformance_on_seaweedfs(library, store, proxy):
    store.server.keep_empty_folders(store.name)
    check(library, store, proxy.url, *(f"--expect-fail={case}" for case in SEAWEEDFS_LIMITS))


@with_azure_only_in_full
def test_network_faults(library, store):
    check_network(library, store, suite.quick_faults(store.scheme))


@pytest.mark.full
@on("s3")
def test_network_faults_with_the_default_settings(library, store):
    check_network(library, store, {})


def check(library, store, endpoint, *more, more_skips=()):
    flags, may_skip = settings(store, endpoint)
    may_skip = "|".join([may_skip, *more_skips])
    groups = suite.assert_conforms(library, [*flags, *more], loopback.environment({}), may_skip)
    assert "fork" in groups
    assert "rivals" in groups or store.scheme == "http"
    return groups


def check_network(library, store, options):
    flags, may_skip = settings(store, "http://{proxy}")
    upstream, environment = f"{loopback.HOST}:{store.port}", loopback.environment(options)
    suite.assert_survives_faults(library, upstream, flags, environment, may_skip)


def settings(store, endpoint):
    flags = [f"--root={store.root(endpoint)}"]
    flags += [f"--env={name}={value}" for name, value in store.variables(endpoint).items()]
    if store.scheme != "http":
        return [*flags, "--profile=object-store"], suite.LEFT_OUT
    # HTTP has no directories to list or match, and no descriptor for each open file.
    may_skip = f"{suite.LEFT_OUT}|list|director|descriptor"
    return [*flags, "--profile=read-only", f"--fixture={store.folder}"], may_skip
