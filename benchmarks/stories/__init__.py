"""Life stories, told to an agent and scored on its final memory."""
