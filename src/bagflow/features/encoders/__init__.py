"""The networks that turn an instance into features."""
