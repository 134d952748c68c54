"""What every pass that changes facts shares: the listing, the answer's schema, the rules and the writes."""
