"""Check many recordings: on all cores or a cluster, into a file that can be resumed."""
