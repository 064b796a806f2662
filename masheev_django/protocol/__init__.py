"""The native wire format, defined once for the socket, the HTTP API, OpenAPI and the TypeScript types."""
