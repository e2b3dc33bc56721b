"""Candidates, validation, selection and the estimate: from `Data` to a `Model`."""
