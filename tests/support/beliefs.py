"""An agent with beliefs on, and a scripted judge that scores each text as the test has told it to."""

import json

import pygit2

from tests.support.model import Json
from tests.support.passes import agent_with, memory_files, say, settle
from tests.support.waiting import wait_until

TRIAL = "A randomised trial of 1,200 adults found that coffee improved recall by 14% against a placebo."
REFUTATION = (
    "Pooling 31 blinded studies of 48,000 people, reviewers saw recall fall 3% among coffee drinkers."
)
SIGNALS = ["specificity", "grounding", "rigor", "source_quality", "objectivity"]


def score(kind="empirical_data", value=0.8, topics=("coffee",), **more):
    fields = {"reasoning_type": kind, "topics": list(topics), "summary": f"Judged {kind}.", "score": value}
    return fields | dict.fromkeys(SIGNALS, 0.7) | {"belief_update_recommended": True} | more


def revision(valence=0.9, topic="coffee", text="Coffee helps recall.", **more):
    return {"beliefs": [{"topic": topic, "belief_text": text, "valence": valence, "confidence": 0.9}], **more}


def extraction(*facts, traits=(), questions=("Does espresso sharpen the mind?",)):
    return {
        "facts": [fact if isinstance(fact, dict) else {"fact": fact} for fact in facts],
        "questions": list(questions),
        "traits": [{"category": "preferences", "trait": trait} for trait in traits],
    }


def quoted_in(request):
    return json.loads(request.last.rpartition("\n")[2].partition(": ")[2])


class BeliefAgent:
    def __init__(self, stack, script, fields=None):
        self.stack, self.script = stack, script
        self.letta, self.http, self.operator = stack.letta(), stack.http(), stack.operator()
        self.agent = agent_with(self.letta, script, fields, beliefs_enabled=True)
        self.base = f"/v1/agents/{self.agent.id}"

    def judges(self, scored=None, revised=None, extracted=None):
        """Each is the answer from now on, or a step of the scripted model."""
        answers = {
            "evidence_score": scored or score(),
            "belief_revision": revised or revision(),
            "knowledge_extraction": extracted or extraction(),
        }
        for name, answer in answers.items():
            self.script.on_schema(name, Json(answer) if isinstance(answer, dict) else answer)
        return self

    def hears(self, text, *answers):
        if answers:
            self.judges(*answers)
        say(self.letta, self.agent, text)
        return self.settled()

    def settled(self):
        settle(self.stack, self.agent, "beliefs")
        return self

    def ingests(self, text, **more):
        accepted = self.http.post(f"{self.base}/ingest", json={"text": text, **more})
        assert accepted.status_code == 202, accepted.text

        def ended():
            job = self.http.get(accepted.headers["Location"]).json()
            return job if job["completed_at"] else None

        return wait_until(ended, 90)

    def get(self, path):
        return self.http.get(f"{self.base}/{path}").raise_for_status().json()

    def put(self, path, content):
        """As an operator who edits by hand."""
        self.operator.put(f"{self.base}/memory/files/{path}", json={"content": content}).raise_for_status()

    def files(self, prefix="beliefs/"):
        return memory_files(self.stack, self.agent, prefix)

    def commits(self):
        """The belief engine's subjects, oldest first."""
        repository = pygit2.Repository(self.stack.data_dir / "agents" / self.agent.id / "memory.git")
        log = repository.walk(repository.revparse_single("main").id)
        return [c.message.partition("\n")[0] for c in log if c.author.name == "Belief engine"][::-1]

    def calls(self):
        return [request.schema_name for request in self.script.schema_requests()]

    def tool_result(self):
        return self.script.requests[-1].last
