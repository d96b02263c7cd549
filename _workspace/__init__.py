"""The user's checkout, the private copy of it, and fixes as data."""
