"""The cache of maps: importing, drawing and listing them."""
