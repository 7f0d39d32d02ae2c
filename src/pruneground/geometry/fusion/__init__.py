"""Fuse what a moving sensor sees into voxels, and clear those that it sees through."""
