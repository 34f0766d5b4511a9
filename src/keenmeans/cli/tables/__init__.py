"""Reading and writing files of tables. It knows no k-means."""
