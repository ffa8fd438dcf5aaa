"""Times each plugin beside its peers, in one run."""
