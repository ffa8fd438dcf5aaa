"""TensorBoard's loader follows summaries that another process writes and keeps open."""

import multiprocessing
import sys
from multiprocessing.connection import Connection

import tensorflow as tf
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator


def train(logs: str, reader: Connection) -> None:
    with tf.summary.create_file_writer(logs).as_default():
        while step := reader.recv():
            tf.summary.scalar("loss", 1 / step, step)
            tf.summary.flush()
            reader.send("flushed")


def main(library: str, logs: str) -> None:
    tf.experimental.register_filesystem_plugin(library)
    ours, theirs = multiprocessing.Pipe()
    trainer = multiprocessing.get_context("fork").Process(target=train, args=(logs, theirs))
    trainer.daemon = True
    trainer.start()
    theirs.close()
    events = EventAccumulator(logs, size_guidance={"tensors": 0})
    for step in range(1, 4):
        ours.send(step)
        ours.recv()
        print([event.step for event in events.Reload().Tensors("loss")])


if __name__ == "__main__":
    main(*sys.argv[1:])
