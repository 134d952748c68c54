"""The shapes of the API: pydantic models for what comes in, and `*_json` functions for what goes out.

A model's name and docstring appear in the OpenAPI document.
"""
