"""What the gateway and the workers both do. It joins the store, the bus and the other services."""
