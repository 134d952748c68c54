"""N+1, Aster: reviews each exchange, keeps its promises, saves facts and raises alerts."""
