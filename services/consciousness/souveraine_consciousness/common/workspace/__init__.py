"""What tools do with a workspace: search it, and show it to a sandbox as the constitution allows."""
