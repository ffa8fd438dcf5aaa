"""The zip plugin in TensorFlow, on local archives and on S3."""
