"""For tests of lists, which need a user who owns nothing else."""

import uuid


def new_user(stack):
    """The SDK and an HTTP client, both of a new user."""
    user, http = {"X-Souveraine-User": f"user {uuid.uuid4()}"}, stack.operator()
    http.headers.update(user)
    return stack.letta(stack.secret, default_headers=user), http


def ids(items):
    return [item["id"] if isinstance(item, dict) else item.id for item in items]
