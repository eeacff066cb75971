"""Users' tables, as people really save them: orders, couriers, restaurants and streets."""
