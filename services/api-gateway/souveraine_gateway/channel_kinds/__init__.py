"""One module for each kind of chat service. They know nothing of agents or the store."""
