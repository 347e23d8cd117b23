"""A typed client for the HTTP API. What it returns are the API's own JSON objects."""

from shepherd.client.api import Client
from shepherd.client.errors import ApiError, ServerUnreachable

__all__ = ["ApiError", "Client", "ServerUnreachable"]
