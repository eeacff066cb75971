"""The subcommands, each a thin shell over a public function, with how a terminal shows its result."""
