"""What every part needs: errors, progress, threads, workers, files and models."""
