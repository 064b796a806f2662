"""A small site with tenants, whose views the tests turn into tools."""
