"""The keeper of facts: takes in what other passes found, and keeps the facts within their room."""
