"""A site's existing views as tools. Only `declaring` loads early; the rest needs the apps and the URLconf."""
