"""Takes texts, messages and passages out of a repository: out of its head, or out of all its history."""
