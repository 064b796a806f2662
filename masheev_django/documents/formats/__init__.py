"""What the readers of HTML, files and sheets are made of."""
