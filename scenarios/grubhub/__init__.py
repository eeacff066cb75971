"""The Meal Delivery Routing instances of Reyes, Erera, Savelsbergh, Sahasrabudhe and O'Neil (2018)."""
