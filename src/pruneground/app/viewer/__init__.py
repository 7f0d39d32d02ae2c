"""The viewer, a page on which sentences are answered in the scan as they are typed."""
