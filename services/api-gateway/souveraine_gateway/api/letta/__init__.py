"""Letta's REST API, which its SDKs and apps call."""
