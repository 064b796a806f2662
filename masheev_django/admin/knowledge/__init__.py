"""The admin pages for articles, the site's pages, and each inbox's knowledge."""
