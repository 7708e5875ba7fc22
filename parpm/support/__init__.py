"""What every layer uses: errors, files, folders, logs and fingerprints."""
