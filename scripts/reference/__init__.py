"""Generates pages of docs/reference from the code. Each page is a module whose `page()` gives its parts."""
