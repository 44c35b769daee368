from avbio._native._baseline import *  # noqa: F403
