"""The rules and file formats of beliefs, episodes, facts, traits and the personality snapshot."""
