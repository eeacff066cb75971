"""Zone controllers: slow levers above any dispatch policy."""
