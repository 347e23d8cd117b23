import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd.client import ApiError
from shepherd.domain.placements import checked_constraint, parse_constraint
from tests.cluster.lab import in_namespaces
from tests.harness import ROOT


@pytest.mark.slow
@pytest.mark.timeout(1_400)
def test_the_stories_of_a_real_cluster():
    stories = Path(__file__).with_name("stories.py")
    argv = in_namespaces(sys.executable, "-m", "pytest", "-x", "-p", "no:cacheprovider", stories)
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_cluster_that_is_set_up_wrongly_is_refused_with_the_remedy(stage):
    def refusal(*flags, **env):
        return stage.cli("serve", *flags, code=1, env={"SHEPHERD_NOMAD": "1", **env})

    assert "needs SHEPHERD_INGRESS_URL" in refusal()
    assert "must start with https://" in refusal(SHEPHERD_INGRESS_URL="http://node.invalid:7331")
    assert "--no-auth" in refusal("--no-auth", SHEPHERD_INGRESS_URL="https://127.0.0.1:1")
    assert "meta.gpu = true" in refusal(SHEPHERD_NOMAD_CONSTRAINTS="gpu")
    stage.serve()
    assert "SHEPHERD_NOMAD=1" in stage.cli("new", "--host", "nomad", "Go", code=1)
    assert "Add the host `nomad`" in stage.cli("new", "--cpu", "500", "Go", code=1)
    assert [host["name"] for host in stage.client.hosts()] == ["local"]

    stage.crash()
    # The scripted model is there, and is no Nomad.
    stage.serve(
        SHEPHERD_NOMAD="1", SHEPHERD_INGRESS_URL="http://127.0.0.1:1", NOMAD_ADDR=stage.model.url
    )
    assert "Nomad refused" in stage.cli("new", "--host", "nomad", "Go", code=1)
    assert "Nomad refused" in stage.cli("doctor", "--host", "nomad", code=1)
    assert stage.client.sessions(archived=True) == []
    assert stage.git(stage.repo, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    with pytest.raises(ApiError, match="takes jobs from anyone"):
        stage.start_in("standard")


@given(st.lists(st.sampled_from([*" =!<>${}\n.", "meta.", "node.", "x", "é", "1"])).map("".join))
def test_a_constraint_keeps_its_meaning_and_is_never_filled_in_by_nomad(text):
    for typed in (text, f"meta.x = {text}"):
        try:
            parts = parse_constraint(typed)
        except ValueError:
            continue
        assert parse_constraint(checked_constraint(typed)) == parts
        assert "$" not in "".join(parts)
