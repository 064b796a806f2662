"""What holds while a visitor and staff wait for each other."""
