"""The optimisers pipeline: experiments → report → track.

An experiment is a subpackage, and the section of params.yaml with the same name. It defines:

- `run.experiment(params)`, which returns the records. The annotation of `params` is the schema.
- `report.report(records, page, output_directory)`, which writes tables and figures, and adds a
  section that starts with a heading to `page`.

The two are separate modules so that editing a report does not rerun its experiment.
"""
