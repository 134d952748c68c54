"""Two data folders that commit 209a781 wrote, one for each database. Every later version must open them.

Their secrets and keys guard nothing. Never replace them: a later format gets its own. The script that made
them runs only on that commit's code. To read it: `git show 26de4f6:tests/operating/make_format_1.py`.
"""

import json
import subprocess
from pathlib import Path

import psycopg

TALKER, BELIEVER, WAITER, THINKER, SLEEPER = (
    f"agent-00000000-0000-4000-8000-00000000000{n}" for n in "12345"
)
"""Cut off in a turn; holding a belief; waiting for approval; cut off in every pass; with a schedule due."""
SECRET = "under the third stone"
DUMP, EXPECTED = "postgresql.sql", "expected.json"


def fixture(store):
    return Path(__file__).with_name(f"format-1-{store}.tar.xz")


def model_of(agent_id):
    return f"format-1-{agent_id[-1]}"


def unpacked(data_dir, postgres_url=None):
    """With the URL of an empty database, the PostgreSQL installation. Otherwise the SQLite one."""
    data_dir.mkdir(parents=True)
    archive = fixture("postgresql" if postgres_url else "sqlite")
    subprocess.run(["tar", "-xJf", archive, "--no-same-owner", "-C", data_dir], check=True)
    if postgres_url:
        with psycopg.connect(postgres_url) as database:
            database.execute((data_dir / DUMP).read_bytes())
    return data_dir


def expected(data_dir):
    """The keys, some ids, and `answers`: what that commit answered to a GET of each path."""
    return json.loads((data_dir / EXPECTED).read_text())
