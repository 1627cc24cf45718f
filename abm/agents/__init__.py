"""The search engines and the advertisers."""
