import numpy as np
import tensorflow as tf

gfile = tf.io.gfile


class Line(tf.Module):
    def __init__(self):
        self.slope = tf.Variable(0.0)
        self.intercept = tf.Variable(0.0)

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def __call__(self, x):
        return self.slope * x + self.intercept


def train(data, run, until):
    """Start from nothing, resume from `run` if it has a checkpoint, and go on to step `until`."""
    model, step = Line(), tf.Variable(0)
    points = tf.data.TFRecordDataset(data).map(lambda record: tf.io.parse_tensor(record, "float32"))
    batches = iter(points.repeat().batch(8))
    checkpoint = tf.train.Checkpoint(model=model, step=step, batches=batches)
    manager = tf.train.CheckpointManager(checkpoint, run, max_to_keep=2)
    manager.restore_or_initialize()
    first = int(step)
    while step < until:
        x, y = tf.unstack(next(batches), axis=1)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x) - y) ** 2)
        for variable, gradient in zip(model.variables, tape.gradient(loss, model.variables)):
            variable.assign_sub(0.3 * gradient)
        if step.assign_add(1) % 20 == 0:
            manager.save()
    return first, [float(model.slope), float(model.intercept)]


def test_a_resumed_run_ends_where_an_unbroken_one_does(folder):
    with tf.io.TFRecordWriter(f"{folder}/data") as writer:
        for x in np.random.default_rng(0).uniform(-1, 1, 50):
            writer.write(tf.io.serialize_tensor(np.float32([x, 3 * x + 2])).numpy())
    _, unbroken = train(f"{folder}/data", f"{folder}/unbroken", until=40)
    train(f"{folder}/data", f"{folder}/broken", until=25)
    assert train(f"{folder}/data", f"{folder}/broken", until=40) == (20, unbroken)
    np.testing.assert_allclose(unbroken, [3, 2], atol=0.05)


def test_an_asynchronous_checkpoint_holds_the_values_at_its_call(folder):
    weights = tf.Variable([1.0, 2.0])
    checkpoint = tf.train.Checkpoint(w=weights)
    options = tf.train.CheckpointOptions(experimental_enable_async_checkpoint=True)
    path = checkpoint.save(f"{folder}/ckpt", options)
    weights.assign([3.0, 4.0])
    # A restore waits for the save.
    checkpoint.restore(path, options).expect_partial()
    np.testing.assert_array_equal(weights.numpy(), [1.0, 2.0])


def test_the_manager_keeps_the_newest_checkpoints_and_no_temporary_files(folder):
    # Larger than the 8 MiB that TensorFlow appends at a time.
    weights = tf.Variable(tf.random.stateless_normal([2_500_000], seed=[1, 2]))
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(w=weights), folder, max_to_keep=2)
    for _ in range(3):
        weights.assign(weights + 1)
        manager.save()
    stems = {name.partition(".")[0] for name in gfile.listdir(folder)}
    assert stems == {"checkpoint", "ckpt-2", "ckpt-3"}

    restored = tf.Variable(tf.zeros_like(weights))
    tf.train.Checkpoint(w=restored).restore(tf.train.latest_checkpoint(folder)).assert_consumed()
    np.testing.assert_array_equal(restored.numpy(), weights.numpy())


def test_a_saved_model_loads_after_its_directory_is_renamed(folder, tmp_path):
    model = Line()
    model.slope.assign(2.0)
    (tmp_path / "vocabulary").write_text("word")
    model.vocabulary = tf.saved_model.Asset(str(tmp_path / "vocabulary"))
    tf.saved_model.save(model, f"{folder}/temporary")
    gfile.rename(f"{folder}/temporary", f"{folder}/1")

    loaded = tf.saved_model.load(f"{folder}/1")
    assert loaded([1.0, 2.0]).numpy().tolist() == [2.0, 4.0]
    assert tf.io.read_file(loaded.vocabulary).numpy() == b"word"


def test_summaries_are_read_while_they_grow(folder):
    writer = tf.summary.create_file_writer(folder)
    writer.flush()
    [events] = gfile.glob(f"{folder}/events.out.tfevents.*")
    # TensorBoard holds this same iterator open, and asks it for more after its end.
    records = tf.compat.v1.io.tf_record_iterator(events)
    for step in range(3):
        with writer.as_default():
            tf.summary.write("loss", 1.0, step=step)
        writer.flush()
        news = [tf.compat.v1.Event.FromString(record) for record in records]
        assert [event.step for event in news if event.summary.value] == [step]
    writer.close()
