"""Evidence about finished work: the shared test runner, verdicts and trial merges."""
