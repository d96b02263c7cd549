"""`parrot fix`: every quick env of every changed charm, healed into one result."""
