"""What turns, tools and passes share. Nothing here imports any of them."""
