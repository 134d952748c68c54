"""The tools that can be attached to an agent.

Every module here has a list `TOOLS`, which `registry` finds. Each tool also has one line in
`souveraine.domain.tool_actions.BUILT_IN_TOOLS`. `send_message` is the smallest example.
"""
