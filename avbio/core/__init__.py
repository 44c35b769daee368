"""What every part needs: errors, array checks, files, deadlines, progress and parallel maps."""
