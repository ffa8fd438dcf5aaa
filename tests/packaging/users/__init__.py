"""What the user of a wheel meets: other systems, Keras, TensorBoard and TFDS."""
