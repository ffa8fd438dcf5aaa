"""Random operations through random faults and restarts, checked by an independent client.

SOAK_SEED picks other operations, and SOAK_ROUNDS makes the run longer. A round has one restart.
"""

import os
import random
import threading
from collections import Counter

import pytest

from plugins.cloud.tests.support import MULTIPART, PART
from tests.rig import KIB, faults, servers
from tests.rig.checks import MISLEADING, assert_same, brief, option
from tests.rig.processes import TensorFlowError
from tests.rig.stores import Bucket, Container

SEED = int(os.environ.get("SOAK_SEED", "1"))
ROUNDS = int(os.environ.get("SOAK_ROUNDS", "3"))
STEPS = 70
FAULT_RATE = 0.15

NAMES = [f"{folder}/{file}" for folder in ("run-1", "run-10") for file in ("a", "b", "c")]
SIZES = [0, 1, 100, 100, 70 * KIB, 70 * KIB, 700 * KIB, PART + 1, MULTIPART]

# No stalls: a request that the client has given up could land later, after another's.
FAULTS = [
    *(faults.unavailable, faults.internal_error, faults.forbidden, faults.reset),
    *(faults.lost_reply, faults.cut_body, faults.reset_body),
]


class Soak:
    """Runs random operations, and knows what the store must hold after each."""

    def __init__(self, tf, store, root):
        self.tf, self.store, self.root = tf, store, root
        self.random = random.Random(SEED)
        self.files = {}
        self.results = Counter()
        self.server_is_up = threading.Lock()

    def stored_files(self):
        with self.server_is_up:
            return self.store.files()

    def restart_server(self, exchange):
        """A fault: the server dies under a request, and comes back while the client retries."""
        server = self.store.server

        def restart():
            try:
                server.stop(server.survivable_signal)
                server.start()
            finally:
                self.server_is_up.release()

        self.server_is_up.acquire()
        threading.Timer(0.003, restart).start()
        exchange.pass_through()

    def step(self):
        operations = [self.write, self.append, self.read, self.read, self.copy, self.rename]
        operation = self.random.choice([*operations, self.remove, self.glob])
        name = self.random.choice(NAMES)
        if name not in self.files and operation != self.append:
            operation = self.write
        # Every state that the operation passes through, should it fail on the way.
        self.states = [self.files]
        try:
            operation(name, f"{self.root}/{name}")
        except TensorFlowError as error:
            assert error.code not in MISLEADING, error
            self.files = self.stored_files()
            assert brief(self.files) in brief(self.states), (operation.__name__, name, error)
            self.results["failed"] += 1
        else:
            self.files = self.states[-1]
            self.results["succeeded"] += 1

    def data(self):
        return self.random.randbytes(self.random.choice(SIZES))

    def write(self, name, uri, mode="wb", content=b""):
        writer = self.tf.open(uri, mode)
        try:
            for commit in [writer.flush, writer.close][self.random.randrange(2) :]:
                data = self.data()
                content += data
                self.states.append({**self.files, name: content})
                writer.write(data)
                commit()
                self.states = self.states[-1:]
        finally:
            writer.drop()

    def append(self, name, uri):
        self.write(name, uri, "ab", self.files.get(name, b""))

    def read(self, name, uri):
        data = self.files[name]
        offset = self.random.randint(0, len(data))
        assert_same(self.tf.read_at(uri, offset, 100 * KIB), data[offset : offset + 100 * KIB])
        assert_same(self.random.choice([self.tf.read, self.tf.read_in_pieces])(uri), data)

    def copy(self, name, uri):
        self.tf.copy(uri, self.target(name), True)

    def rename(self, name, uri):
        target = self.target(name)
        self.states.append(without(self.states[-1], name))
        self.tf.rename(uri, target, True)

    def target(self, name):
        target = self.random.choice([other for other in NAMES if other != name])
        self.states.append({**self.files, target: self.files[name]})
        return f"{self.root}/{target}"

    def remove(self, name, uri):
        self.states.append(without(self.files, name))
        self.tf.remove(uri)

    def glob(self, name, uri):
        assert self.tf.glob(f"{self.root}/*/*") == [f"{self.root}/{n}" for n in sorted(self.files)]


def without(files, name):
    return {other: data for other, data in files.items() if other != name}


@pytest.fixture
def store(scheme, stack, tmp_path):
    """A store on a server that no other test uses."""
    server, kind = (servers.Minio, Bucket) if scheme == "s3" else (servers.Azurite, Container)
    return kind(stack.enter_context(server(tmp_path / "server")))


def test_no_wrong_byte_and_no_lost_write(start, scheme, store, root, proxy, stack):
    settings = option(scheme, retry_attempts=3)
    if scheme == "s3":
        settings.update(option(scheme, copy_part_size=PART))
    soak = Soak(start(**settings), store, root)
    stack.callback(soak.server_is_up.acquire)
    restarts = store.server.survivable_signal is not None
    weather = random.Random(SEED)
    for _ in range(ROUNDS):
        restart = proxy.inject(soak.restart_server, times=restarts, after=weather.randrange(STEPS))
        storm = proxy.inject(
            lambda exchange: weather.choice(FAULTS)(exchange),
            where=lambda _: weather.random() < FAULT_RATE,
        )
        for _ in range(STEPS):
            soak.step()
        proxy.heal()
        assert_same(soak.stored_files(), soak.files)
        assert storm.hits
        assert restart.hits == restarts
    assert soak.results["succeeded"] > soak.results["failed"] > 0
    if not restarts:
        pytest.skip(f"passed without restarts, over which {store.server.name} keeps nothing")
