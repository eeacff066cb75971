"""What couriers do of their own accord between jobs. Each habit is a round hook."""
