"""The HTTP door, on Django REST framework."""
