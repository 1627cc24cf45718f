"""Strategic bidding in sponsored search while the search engine explores."""
