"""The context note: the time, recalled memories and a surfaced thought, sent with the user's message.

These vary by turn, so they stay out of the system message, which providers cache. The note is stored in the
field `Message.aside`.
"""
