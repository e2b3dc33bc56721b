"""The papers' datasets, sweeps over them, and the tables and studies made from sweeps."""
