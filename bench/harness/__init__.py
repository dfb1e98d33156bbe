"""Checks each row against its peers, times it, and saves the results."""
