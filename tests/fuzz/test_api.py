import pytest

from tests.fuzz.api import run_confined


@pytest.mark.slow
def test_no_generated_call_gets_a_server_error_or_an_answer_that_the_document_lacks():
    flags = ("--phases=fuzzing", "--mode=positive", "--max-examples=2", "--seed=1", "--no-shrink")

    done = run_confined(*flags, "--start-nothing", capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
