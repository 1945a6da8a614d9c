"""The Dask front. Nothing else imports Dask, which is an extra."""
