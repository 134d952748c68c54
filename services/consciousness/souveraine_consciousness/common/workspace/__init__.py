"""An agent's folder of ordinary files, which its own commands may have filled with anything."""
