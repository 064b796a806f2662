"""What the reader of the site's own pages is made of."""
