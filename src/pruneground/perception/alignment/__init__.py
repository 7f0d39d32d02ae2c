"""Work out how a scan lies in its file: up, scale, floor, walls, storeys and rooms."""
