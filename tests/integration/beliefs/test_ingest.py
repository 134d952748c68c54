"""Documents as evidence, by the API and the command line."""

from souveraine.store.background.beliefs import MOST_WAITING
from tests.support.beliefs import TRIAL, extraction, quoted_in, score
from tests.support.model import Gate, Json
from tests.support.passes import agent_with

REPORT = " ".join(f"Site {number} measured better recall among coffee drinkers." for number in range(100))


def test_a_long_document_is_read_by_windows_and_counts_once(mind):
    mind.judges(extracted=extraction("Coffee drinkers have better recall."))
    job = mind.ingests(REPORT, source="report.txt")
    assert (job["status"], job["topics"]) == ("completed", ["coffee"])
    assert job["windows"] == job["windows_accepted"] == len(mind.files("beliefs/kept/")) > 2
    scored = " ".join(map(quoted_in, mind.script.schema_requests("evidence_score")))
    assert all(f"Site {number} " in scored for number in range(100))
    [evidence] = mind.get("beliefs/coffee")["evidence"]
    assert evidence["source"] == {
        "type": "ingest",
        "id": job["id"],
        "name": "report.txt",
        "conversation_id": None,
    }

    before = mind.files()
    assert mind.ingests(REPORT)["topics"] == []
    assert mind.files() == before


def test_a_document_passes_the_same_gate(mind):
    job = mind.judges(score("emotional_appeal")).ingests("Think of the poor farmers!")
    assert (job["windows_accepted"], job["refusal"]) == (0, "it was judged emotional_appeal")
    assert not mind.files()


def test_bad_requests_are_refused_at_once(mind):
    def status(base=mind.base, **body):
        return mind.http.post(f"{base}/ingest", json=body).status_code

    assert [status(text="x" * 1_000_001), status(text=" \n"), status()] == [413, 400, 422]
    assert status(f"/v1/agents/{agent_with(mind.letta, mind.script).id}", text=TRIAL) == 409
    assert mind.http.get(f"{mind.base}/ingest/job-1").status_code == 404
    assert mind.http.get(f"{mind.base}/beliefs/tea").status_code == 404

    mind.judges(Json(score(), gate := Gate()))
    assert [status(text=TRIAL) for _ in range(MOST_WAITING + 1)] == [202] * MOST_WAITING + [429]
    mind.letta.agents.delete(mind.agent.id)
    gate.open()


def test_the_commands_ingest_files_and_show_beliefs(mind, tmp_path):
    (tmp_path / "trial.txt").write_bytes(f"\ufeff{TRIAL}\r\n".encode())
    which = ("--agent", mind.agent.id)
    ingested = mind.stack.cli("ingest", tmp_path / "missing.txt", tmp_path / "trial.txt", *which)
    assert ingested.returncode == 1
    assert "missing.txt: cannot be read" in ingested.stderr
    assert "0 of 1 windows read" in ingested.stderr
    assert ingested.stdout.endswith("evidence in 1 of 1 windows; beliefs changed: coffee\n")

    assert "coffee  +0.18" in mind.stack.cli("beliefs", *which).stdout
    assert "formed" in mind.stack.cli("beliefs", "coffee", *which).stdout
    assert mind.get("beliefs/coffee")["evidence"][0]["quote"] == TRIAL
