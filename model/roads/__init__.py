"""Streets: finding, reading, generating and routing over them."""
