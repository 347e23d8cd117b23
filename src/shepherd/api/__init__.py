"""Routes, sockets and auth, with no rules of their own."""
