"""Publishing a stored run: the files for a manuscript, and the risk page for a clinic."""
