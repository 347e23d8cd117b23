"""One module of routes for each feature. They hold no rules of their own."""
