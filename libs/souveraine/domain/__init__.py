"""Pure rules and file formats. Nothing here uses the store, the network or the data folder."""
