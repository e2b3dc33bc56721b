"""Files and Python inputs as typed columns."""
