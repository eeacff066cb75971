"""What several commands use: options, and ways to print."""
