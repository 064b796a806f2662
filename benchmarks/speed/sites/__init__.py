"""One Django site for each product, alike in everything but the product."""
