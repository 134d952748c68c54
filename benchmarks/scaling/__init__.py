"""Lists, searches, imports and exports at a usual size and at ten times that."""
