"""The person's checkout, the private copy of it, and fixes as data."""
