"""Keep scenes for other programs to ask: uploads on disk, and open scenes within a budget."""
