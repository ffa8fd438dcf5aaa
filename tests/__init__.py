"""A package, so that no installed folder named `tests` is taken for this one."""
