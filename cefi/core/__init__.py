"""What every layer needs: errors, seeds, storage, settings, names and hardware."""
