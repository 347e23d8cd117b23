"""The HTTP server: its routes, sockets and middleware, and the wiring of all features."""
