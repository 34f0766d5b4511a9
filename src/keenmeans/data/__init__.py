"""Any input to checked rows. It knows no solver."""
