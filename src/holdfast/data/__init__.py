"""Reading tables, the roles of their columns, and fitted transforms."""
