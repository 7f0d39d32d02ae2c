"""Cameras and the rasteriser: pictures of scans without OpenGL."""
