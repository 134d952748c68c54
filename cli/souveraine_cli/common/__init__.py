"""What every command may use: the API client, printing, private files and addresses."""
