"""What every layer needs: errors, limits, users' files, worker processes and bundled files."""
