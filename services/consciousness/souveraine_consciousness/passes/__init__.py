"""The background passes, a folder each. Each is declared in `souveraine.domain.passes`.

Every folder has `handler.py`, with `async def handle(job: Job) -> None`. A job can be repeated after a crash,
so its writes use `job.operation_id`. A pass that needs more uses these names, and imports no other pass:

prompt.py       what the model is told
answer.py       the schema of the model's answer
model_call.py   asks the model
plan.py         what is decided, and stored before anything is written
writes.py       the changes to the agent's memory
"""
