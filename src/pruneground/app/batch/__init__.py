"""Many scans and sentences, on this machine's cores or on a Ray cluster."""
