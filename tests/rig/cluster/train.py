"""One of two workers that add up the numbers in a set of shards, with a checkpoint each step.

It prints its progress. After the step named by its last argument it waits to be killed.
"""

import os
import signal
import sys

import tensorflow as tf

BATCH = 4


def main(library: str, root: str, index: str, steps: str, pause_after: str) -> None:
    tf.experimental.register_filesystem_plugin(library)
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    with strategy.scope():
        total = tf.Variable(0.0, aggregation=tf.VariableAggregation.SUM)
    step = tf.Variable(0)
    checkpoint = tf.train.Checkpoint(total=total, step=step)
    checkpoint.restore(tf.train.latest_checkpoint(f"{root}/model"))
    # Every worker must take part in a save, but only the chief's is kept.
    folder = "model" if index == "0" else f"model/worker-{index}"
    manager = tf.train.CheckpointManager(checkpoint, f"{root}/{folder}", max_to_keep=2)
    first_step = int(step)
    print("resumed", first_step, flush=True)

    def own_shards(context: tf.distribute.InputContext) -> tf.data.Dataset:
        files = tf.data.Dataset.list_files(f"{root}/shards/*.rec", shuffle=False)
        files = files.shard(context.num_input_pipelines, context.input_pipeline_id)
        numbers = files.interleave(tf.data.TFRecordDataset, cycle_length=2, num_parallel_calls=2)
        return numbers.map(tf.strings.to_number).batch(BATCH).skip(first_step)

    def add(batch: tf.Tensor) -> None:
        total.assign_add(tf.reduce_sum(batch))

    batches = iter(strategy.distribute_datasets_from_function(own_shards))
    train = tf.function(lambda: strategy.run(add, (next(batches),)))
    for number in range(first_step + 1, int(steps) + 1):
        train()
        step.assign(number)
        manager.save(number)
        print("saved", number, flush=True)
        if number == int(pause_after):
            signal.pause()
    print("total", int(total.numpy()), flush=True)
    # Stay until the test has heard from both: a worker that leaves takes the cluster down.
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
