"""Code shared by the pipelines: parameters, the stage runner, fingerprints, reports and `init`."""
