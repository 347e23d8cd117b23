"""Steps for the scripted model that call the build queue's tools."""


def queue_write(*titles):
    steps = [{"title": title} for title in titles]
    return {"tool": "mcp__shepherd__queue_write", "input": {"steps": steps}}


def queue_step(step_id, status):
    return {"tool": "mcp__shepherd__queue_step", "input": {"stepId": step_id, "status": status}}
