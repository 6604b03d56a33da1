"""The scorer's pipeline: collect → learn, probe → dock → train → test → report."""
