"""Makes tools of a site's views. Only `declaring` loads early; the rest needs the apps and the URLconf."""
