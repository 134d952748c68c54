"""An agent's workspace: a folder of ordinary files. Its commands write there, so nothing in it is trusted."""
