"""Deliver results that another process healed, and trust none of them."""
