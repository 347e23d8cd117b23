"""Decides who may call the server: tokens, allowed origins and signed-in devices."""
