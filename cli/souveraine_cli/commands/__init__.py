"""The commands: their flags, help texts and printing. Each module is registered in `main`.

A command's docstring is its help text. Heavy imports go inside functions, to keep start-up quick.
"""
