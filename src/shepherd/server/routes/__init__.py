"""The API's routes, with one module per feature. The logic lives in the feature packages."""
