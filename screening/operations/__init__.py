"""Operating the service: checks, metrics, retries, retention, backfill and backups."""
