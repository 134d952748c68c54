"""What other assistants export, and how it becomes conversations and memory files."""
