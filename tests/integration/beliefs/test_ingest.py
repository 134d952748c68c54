"""Documents as evidence, by the API and the command line."""

from souveraine.store.background.belief_jobs import MOST_WAITING
from tests.support.beliefs import TRIAL, extraction, quoted_in, score
from tests.support.model import Gate, Json
from tests.support.passes import agent_with

REPORT = " ".join(f"Site {number} measured better recall among coffee drinkers." for number in range(100))


def test_a_long_document_is_read_by_windows_and_counts_once(belief_agent):
    belief_agent.judges(extracted=extraction("Coffee drinkers have better recall."))
    job = belief_agent.ingests(REPORT, source="report.txt")
    assert (job["status"], job["topics"]) == ("completed", ["coffee"])
    assert job["windows"] == job["windows_accepted"] == len(belief_agent.files("beliefs/kept/")) > 2
    scored = " ".join(map(quoted_in, belief_agent.script.schema_requests("evidence_score")))
    assert all(f"Site {number} " in scored for number in range(100))
    [evidence] = belief_agent.get("beliefs/coffee")["evidence"]
    assert evidence["source"] == {
        "type": "ingest",
        "id": job["id"],
        "name": "report.txt",
        "conversation_id": None,
    }

    before = belief_agent.files()
    assert belief_agent.ingests(REPORT)["topics"] == []
    assert belief_agent.files() == before


def test_a_document_passes_the_same_gate(belief_agent):
    job = belief_agent.judges(score("emotional_appeal")).ingests("Think of the poor farmers!")
    assert (job["windows_accepted"], job["refusal"]) == (0, "it was judged emotional_appeal")
    assert not belief_agent.files()


def test_bad_requests_are_refused_at_once(belief_agent):
    def status(base=belief_agent.base, **body):
        return belief_agent.http.post(f"{base}/ingest", json=body).status_code

    assert [status(text="x" * 1_000_001), status(text=" \n"), status()] == [413, 400, 422]
    assert status(f"/v1/agents/{agent_with(belief_agent.letta, belief_agent.script).id}", text=TRIAL) == 409
    assert belief_agent.http.get(f"{belief_agent.base}/ingest/job-1").status_code == 404
    assert belief_agent.http.get(f"{belief_agent.base}/beliefs/tea").status_code == 404

    belief_agent.judges(Json(score(), gate := Gate()))
    assert [status(text=TRIAL) for _ in range(MOST_WAITING + 1)] == [202] * MOST_WAITING + [429]
    belief_agent.letta.agents.delete(belief_agent.agent.id)
    gate.open()


def test_the_commands_ingest_files_and_show_beliefs(belief_agent, tmp_path):
    (tmp_path / "trial.txt").write_bytes(f"\ufeff{TRIAL}\r\n".encode())
    which = ("--agent", belief_agent.agent.id)
    ingested = belief_agent.stack.cli("ingest", tmp_path / "missing.txt", tmp_path / "trial.txt", *which)
    assert ingested.returncode == 1
    assert "missing.txt: cannot be read" in ingested.stderr
    assert "0 of 1 windows read" in ingested.stderr
    assert ingested.stdout.endswith("evidence in 1 of 1 windows; beliefs changed: coffee\n")

    assert "coffee  +0.18" in belief_agent.stack.cli("beliefs", *which).stdout
    assert "formed" in belief_agent.stack.cli("beliefs", "coffee", *which).stdout
    assert belief_agent.get("beliefs/coffee")["evidence"][0]["quote"] == TRIAL
