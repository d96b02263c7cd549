"""What theow's loop calls: picking the next rule, and carrying it out."""
