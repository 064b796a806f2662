"""The OpenAPI description of the native API. It needs drf-spectacular, and a site never imports it."""
