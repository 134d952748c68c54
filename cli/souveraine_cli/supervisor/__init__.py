"""`souveraine up`: every process of one installation, on one machine."""
