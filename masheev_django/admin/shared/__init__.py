"""Base classes, form fields and formatting that several admin pages use."""
