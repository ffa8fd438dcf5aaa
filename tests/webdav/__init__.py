"""The WebDAV plugin against real servers."""
