"""Two MultiWorkerMirroredStrategy workers share their input and checkpoints through S3."""

import pytest

from plugins.cloud.tests.support import on
from tests.rig.cluster.job import train_kill_and_resume


@pytest.mark.full
@on("s3")
def test_training_resumes_after_a_worker_is_killed(tf, launcher, store, root, variables, tmp_path):
    train_kill_and_resume(tf, launcher, root, variables, tmp_path)
    kept = [key for key in store.files() if key.startswith("model/ckpt") and key.endswith(".index")]
    assert kept == ["model/ckpt-5.index", "model/ckpt-6.index"]
