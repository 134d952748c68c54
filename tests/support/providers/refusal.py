class Refusal(Exception):
    """A broken rule. The provider puts it in its own error shape, unless `body` gives the whole answer."""

    def __init__(self, message, status=400, body=None, **fields):
        super().__init__(message)
        self.message, self.status, self.body, self.fields = message, status, body, fields
