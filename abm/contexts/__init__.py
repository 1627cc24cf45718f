"""Contexts: C position auctions a keyword, with one bid an ad for all of them."""
