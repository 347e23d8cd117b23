-- Written by `python -m tests.formats.renew database`.
PRAGMA user_version = 1;
CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        prompt TEXT NOT NULL
    );
INSERT INTO sessions VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', 'Add a note. STEPS: [{"tool": "Bash", "input": {"command": "touch note"}}]');
INSERT INTO sessions VALUES ('e4703a94-6c97-4e10-a1a3-68b606465511', '');
CREATE TABLE session_records (
        id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL
    );
INSERT INTO session_records VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', CAST('{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","name":"landed","state":{"request_prefix":"059d4ef4","phase":"archived","phase_at":1798206494845,"status_at":1798206494845,"claude_session_id":"f9f19d50-be4d-4340-879a-556846e8bd85","has_sidecar":true,"prompted":true,"prompt_id":"7ba65c57-d00e-422b-b841-433769006856","ended_calls":["toolu_9dfcd9dba1de4c4c9825ce9b"],"request_count":1,"request_closed_at":1798206494270,"hook_at":1798206494766,"view":"idle","view_at":1798206494471,"progress_at":1798206494766},"created_at":1798206493624,"updated_at":1798206494846,"prompt":"","workspace":{"repo_path":"/nonexistent/repo","base_branch":"main","base_commit":"d45a4b85f7b6c4c69b14f50e7b630ed83250b7c3","branch":"shepherd/landed","path":"/nonexistent/state/workspaces/add-a-note-steps-f7c64525","included":[],"borrowed_objects":[],"branch_at":null,"forked_at":null,"landed":{"work":"6c8e3488a7e60c0dc9caef87b4b737f74c6046fd","commit":"4a5e92b92c85ab486d15c1634850f329d2dd7cdc"}},"model":null,"effort":null,"permission_mode":"manual","sandbox_profile":"trusted","allowed_hosts":[],"host":"local","needs":{"cpu_mhz":null,"memory_mb":null,"constraints":[]},"node":null,"placements":[],"host_note":null,"left_behind":[],"preparing":false,"asks":null,"setup":null,"done_setup":null,"token_hash":null,"link_key_hash":"ebcaa4df30bdaf8a74dcfd80d3bf806044cc16ee39c3ee1e109fa67424159bb0","run":1,"on_host":false,"spooled":11,"event_count":9,"events_by_minute":{"29970108":9},"claude_config_dir":"/nonexistent/home/.claude","hooks_off_because":null,"note":null,"snapshot":{"commit":"6c8e3488a7e60c0dc9caef87b4b737f74c6046fd","head":"d45a4b85f7b6c4c69b14f50e7b630ed83250b7c3","head_branch":"shepherd/landed","index_tree":"87565bb089745a43d973d4b68578e4626c0bd91c","tree":"da32f76f4247ab3886ca165304ffe9cadbbaced6","complete":true},"archived_at":1798206494845,"build_queue_enabled":false,"queue":{"steps":[],"approved":false,"revision":0},"keep_going":false,"nudges":0,"most_steps_done":0,"tended_stop":0,"limit_retries":0,"task_id":"4c35bea8-aec7-436d-b443-8f11177570ed","auto_land":false,"auto_pr":false,"auto_review":false,"review_plans":false,"review":null,"review_rounds":0,"plan_rounds":0,"pull_request":null,"seen":null,"changed_files":0,"collides_in":[],"shipped_stop":0,"not_shipped_because":null,"conversations":["f9f19d50-be4d-4340-879a-556846e8bd85"],"budget_usd":null,"raised_budget_usd":null,"cost_usd":0.00258,"priced_cost_usd":0.00258,"context_tokens":160,"context_size":1000000,"skipped_lines":0}' AS BLOB));
INSERT INTO session_records VALUES ('e4703a94-6c97-4e10-a1a3-68b606465511', CAST('{"id":"e4703a94-6c97-4e10-a1a3-68b606465511","name":"asking","state":{"request_prefix":"e4703a94","phase":"working","phase_at":1798206494895,"status_at":1798206494895,"source":"hook","claude_session_id":"conversation","prompted":true,"requests":[{"id":"e4703a94-1","kind":"permission","origin":"hook","created_at":1798206494895,"summary":"Bash: ls","tool_name":"Bash","digest":"ed8254de0f58ec1d3a95bc910f984e0c","likeness":"ed8254de0f58ec1d3a95bc910f984e0c","needle":"╌ls╌"}],"request_count":1,"hook_at":1798206494895,"progress_at":1798206494895},"created_at":1798206494869,"updated_at":1798206494895,"prompt":"","workspace":null,"model":null,"effort":null,"permission_mode":null,"sandbox_profile":"trusted","allowed_hosts":[],"host":"local","needs":{"cpu_mhz":null,"memory_mb":null,"constraints":[]},"node":null,"placements":[],"host_note":null,"left_behind":[],"preparing":false,"asks":null,"setup":null,"done_setup":null,"token_hash":"fa9751950d8118f5a55ba838f90735455c9c91b6b4700ebabb11b3b9882fa065","link_key_hash":null,"run":1,"on_host":true,"spooled":0,"event_count":1,"events_by_minute":{"29970108":1},"claude_config_dir":null,"hooks_off_because":null,"note":null,"snapshot":null,"archived_at":null,"build_queue_enabled":false,"queue":{"steps":[],"approved":false,"revision":0},"keep_going":false,"nudges":0,"most_steps_done":0,"tended_stop":0,"limit_retries":0,"task_id":null,"auto_land":false,"auto_pr":false,"auto_review":false,"review_plans":false,"review":null,"review_rounds":0,"plan_rounds":0,"pull_request":null,"seen":null,"changed_files":null,"collides_in":[],"shipped_stop":0,"not_shipped_because":null,"conversations":["conversation"],"budget_usd":null,"raised_budget_usd":null,"cost_usd":null,"priced_cost_usd":0,"context_tokens":null,"context_size":null,"skipped_lines":0}' AS BLOB));
CREATE TABLE events (
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        seq INTEGER NOT NULL,
        listed BLOB NOT NULL,
        whole_payload BLOB,  -- Only where the listed one is cut.
        UNIQUE (session_id, seq)
    );
INSERT INTO events VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', 1, CAST('{"seq":1,"event":"SessionStart","sessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","receivedAt":1798206494004,"source":"startup","payload":{"session_id":"f9f19d50-be4d-4340-879a-556846e8bd85","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-f7c64525/f9f19d50-be4d-4340-879a-556846e8bd85.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-f7c64525","hook_event_name":"SessionStart","source":"startup","model":"claude-opus-5-6"}
}' AS BLOB), NULL);
INSERT INTO events VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', 2, CAST('{"seq":2,"event":"UserPromptSubmit","sessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","receivedAt":1798206494122,"summary":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","payload":{"session_id":"f9f19d50-be4d-4340-879a-556846e8bd85","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-f7c64525/f9f19d50-be4d-4340-879a-556846e8bd85.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-f7c64525","prompt_id":"687767ff-7680-4535-8f3d-71a13467d136","permission_mode":"default","hook_event_name":"UserPromptSubmit","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', 3, CAST('{"seq":3,"event":"PreToolUse","sessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","receivedAt":1798206494211,"toolName":"Bash","toolUseId":"toolu_9dfcd9dba1de4c4c9825ce9b","summary":"Bash: touch note","payload":{"session_id":"f9f19d50-be4d-4340-879a-556846e8bd85","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-f7c64525/f9f19d50-be4d-4340-879a-556846e8bd85.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-f7c64525","prompt_id":"687767ff-7680-4535-8f3d-71a13467d136","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"touch note"},"tool_use_id":"toolu_9dfcd9dba1de4c4c9825ce9b"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', 4, CAST('{"seq":4,"event":"PermissionRequest","sessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","receivedAt":1798206494234,"toolName":"Bash","summary":"Bash: touch note","payload":{"session_id":"f9f19d50-be4d-4340-879a-556846e8bd85","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-f7c64525/f9f19d50-be4d-4340-879a-556846e8bd85.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-f7c64525","prompt_id":"687767ff-7680-4535-8f3d-71a13467d136","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"touch note"},"permission_suggestions":[{"type":"addDirectories","directories":["/nonexistent/state/workspaces/add-a-note-steps-f7c64525"],"destination":"session"},{"type":"setMode","mode":"acceptEdits","destination":"session"}]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', 5, CAST('{"seq":5,"event":"PostToolUse","sessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","receivedAt":1798206494336,"toolName":"Bash","toolUseId":"toolu_9dfcd9dba1de4c4c9825ce9b","status":"ok","summary":"Bash: touch note","durationMs":55,"payload":{"session_id":"f9f19d50-be4d-4340-879a-556846e8bd85","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-f7c64525/f9f19d50-be4d-4340-879a-556846e8bd85.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-f7c64525","prompt_id":"687767ff-7680-4535-8f3d-71a13467d136","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PostToolUse","tool_name":"Bash","tool_input":{"command":"touch note"},"tool_response":{"stdout":"","stderr":"","interrupted":false,"isImage":false,"noOutputExpected":true},"tool_use_id":"toolu_9dfcd9dba1de4c4c9825ce9b","duration_ms":55}}' AS BLOB), NULL);
INSERT INTO events VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', 6, CAST('{"seq":6,"event":"Stop","sessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","receivedAt":1798206494375,"summary":"done","payload":{"session_id":"f9f19d50-be4d-4340-879a-556846e8bd85","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-f7c64525/f9f19d50-be4d-4340-879a-556846e8bd85.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-f7c64525","prompt_id":"687767ff-7680-4535-8f3d-71a13467d136","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"Stop","stop_hook_active":false,"last_assistant_message":"done","background_tasks":[],"session_crons":[]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', 7, CAST('{"seq":7,"event":"UserPromptSubmit","sessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","receivedAt":1798206494541,"summary":"Thanks","payload":{"session_id":"f9f19d50-be4d-4340-879a-556846e8bd85","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-f7c64525/f9f19d50-be4d-4340-879a-556846e8bd85.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-f7c64525","prompt_id":"7ba65c57-d00e-422b-b841-433769006856","permission_mode":"default","hook_event_name":"UserPromptSubmit","prompt":"Thanks"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', 8, CAST('{"seq":8,"event":"Stop","sessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","receivedAt":1798206494580,"summary":"done","payload":{"session_id":"f9f19d50-be4d-4340-879a-556846e8bd85","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-f7c64525/f9f19d50-be4d-4340-879a-556846e8bd85.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-f7c64525","prompt_id":"7ba65c57-d00e-422b-b841-433769006856","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"Stop","stop_hook_active":false,"last_assistant_message":"done","background_tasks":[],"session_crons":[]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', 9, CAST('{"seq":9,"event":"SessionEnd","sessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","receivedAt":1798206494766,"reason":"other","payload":{"session_id":"f9f19d50-be4d-4340-879a-556846e8bd85","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-f7c64525/f9f19d50-be4d-4340-879a-556846e8bd85.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-f7c64525","prompt_id":"7ba65c57-d00e-422b-b841-433769006856","hook_event_name":"SessionEnd","reason":"other"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('e4703a94-6c97-4e10-a1a3-68b606465511', 1, CAST('{"seq":1,"event":"PermissionRequest","sessionId":"conversation","receivedAt":1798206494895,"toolName":"Bash","summary":"Bash: ls","payload":{"session_id":"conversation","hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"ls"}}}' AS BLOB), NULL);
CREATE TABLE requests (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        input BLOB  -- NULL once the request has closed.
    );
INSERT INTO requests VALUES ('059d4ef4-1', 'f7c64525-ab98-418e-8f16-9bff2a57743a', NULL);
INSERT INTO requests VALUES ('e4703a94-1', 'e4703a94-6c97-4e10-a1a3-68b606465511', CAST('{"command":"ls"}' AS BLOB));
CREATE TABLE messages (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        state TEXT NOT NULL,
        record BLOB NOT NULL
    );
INSERT INTO messages VALUES ('2b527cd0-5b29-448c-81d7-6a487278c326', 'f7c64525-ab98-418e-8f16-9bff2a57743a', 'delivered', CAST('{"id":"2b527cd0-5b29-448c-81d7-6a487278c326","session_id":"f7c64525-ab98-418e-8f16-9bff2a57743a","text":"Thanks","created_at":1798206494471,"images":[],"state":"delivered","note":null,"typed_in_run":1,"transcript_offset":170745}' AS BLOB));
CREATE INDEX messages_by_session ON messages (session_id, state);
CREATE TABLE frames (
        seq INTEGER PRIMARY KEY,
        frame BLOB NOT NULL
    );
INSERT INTO frames VALUES (1, CAST('{"seq":1,"event":"backlog:update","data":{"tasks":[{"id":"4c35bea8-aec7-436d-b443-8f11177570ed","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"running","note":null,"sessionId":"f7c64525-ab98-418e-8f16-9bff2a57743a","after":[],"priority":0,"position":1,"paused":false,"createdAt":1798206493609,"updatedAt":1798206493611}],"status":{"paused":false,"hold":null,"running":1,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (2, CAST('{"seq":2,"event":"session:new","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","name":"add-a-note-steps","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","external":false,"repoPath":"/nonexistent/repo","baseBranch":"main","branch":"shepherd/add-a-note-steps","worktreePath":"/nonexistent/state/workspaces/add-a-note-steps-f7c64525","model":null,"effort":null,"permissionMode":"manual","sandboxProfile":"trusted","host":"local","node":null,"leftBehind":[],"claudeSessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","status":"running","reason":"starting","statusSource":"poll","statusSince":1798206493638,"statusNote":null,"activity":null,"openRequests":0,"liveSubagents":0,"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":"4c35bea8-aec7-436d-b443-8f11177570ed","budgetUsd":null,"costUsd":null,"contextPct":null,"exitCode":null,"snapshot":null,"seen":null,"changedFiles":null,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798206493624,"updatedAt":1798206493651,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (4, CAST('f7c64525-ab98-418e-8f16-9bff2a57743a 1
{"seq":4,"event":"session:activity","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","status":"running","reason":"starting","statusSince":1798206493638,"updatedAt":1798206494005,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (6, CAST('f7c64525-ab98-418e-8f16-9bff2a57743a 2
{"seq":6,"event":"session:status","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","status":"running","reason":"working","statusSince":1798206494122,"updatedAt":1798206494123,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (8, CAST('f7c64525-ab98-418e-8f16-9bff2a57743a 3
{"seq":8,"event":"session:activity","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","status":"running","reason":"working","statusSince":1798206494122,"updatedAt":1798206494212,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (11, CAST('f7c64525-ab98-418e-8f16-9bff2a57743a 4
{"seq":10,"event":"request:new","data":{"id":"059d4ef4-1","sessionId":"f7c64525-ab98-418e-8f16-9bff2a57743a","kind":"permission","toolName":"Bash","input":{"command":"touch note"},"asDialog":false,"agentId":null,"summary":"Bash: touch note","createdAt":1798206494234}}
{"seq":11,"event":"session:status","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","status":"blocked","reason":"permission","statusSince":1798206494234,"updatedAt":1798206494236,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","openRequests":1,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (13, CAST('{"seq":12,"event":"request:closed","data":{"id":"059d4ef4-1","sessionId":"f7c64525-ab98-418e-8f16-9bff2a57743a","outcome":"answered"}}
{"seq":13,"event":"session:status","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","status":"running","reason":"working","statusSince":1798206494270,"updatedAt":1798206494271,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (15, CAST('f7c64525-ab98-418e-8f16-9bff2a57743a 5
{"seq":15,"event":"session:activity","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","status":"running","reason":"working","statusSince":1798206494270,"updatedAt":1798206494337,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (17, CAST('f7c64525-ab98-418e-8f16-9bff2a57743a 6
{"seq":17,"event":"session:status","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","status":"done","reason":"finished","statusSince":1798206494375,"updatedAt":1798206494376,"statusSource":"hook","statusNote":null,"activity":"done","claudeSessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (18, CAST('{"seq":18,"event":"session:snapshot","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","snapshot":"6c8e3488a7e60c0dc9caef87b4b737f74c6046fd"}}' AS BLOB));
INSERT INTO frames VALUES (19, CAST('{"seq":19,"event":"session:usage","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","costUsd":0.00172,"contextPct":0.0}}' AS BLOB));
INSERT INTO frames VALUES (20, CAST('{"seq":20,"event":"backlog:update","data":{"tasks":[{"id":"4c35bea8-aec7-436d-b443-8f11177570ed","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"done","note":null,"sessionId":"f7c64525-ab98-418e-8f16-9bff2a57743a","after":[],"priority":0,"position":1,"paused":false,"createdAt":1798206493609,"updatedAt":1798206494446}],"status":{"paused":false,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (21, CAST('{"seq":21,"event":"session:changes","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","changedFiles":1,"collidesIn":[]}}' AS BLOB));
INSERT INTO frames VALUES (22, CAST('{"seq":22,"event":"session:updated","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","name":"landed","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","external":false,"repoPath":"/nonexistent/repo","baseBranch":"main","branch":"shepherd/landed","worktreePath":"/nonexistent/state/workspaces/add-a-note-steps-f7c64525","model":null,"effort":null,"permissionMode":"manual","sandboxProfile":"trusted","host":"local","node":null,"leftBehind":[],"claudeSessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","status":"done","reason":"finished","statusSource":"hook","statusSince":1798206494375,"statusNote":null,"activity":"done","openRequests":0,"liveSubagents":0,"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":"4c35bea8-aec7-436d-b443-8f11177570ed","budgetUsd":null,"costUsd":0.00172,"contextPct":0.0,"exitCode":null,"snapshot":"6c8e3488a7e60c0dc9caef87b4b737f74c6046fd","seen":null,"changedFiles":1,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798206493624,"updatedAt":1798206494468,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (23, CAST('{"seq":23,"event":"session:message","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","messageId":"2b527cd0-5b29-448c-81d7-6a487278c326","state":"queued","note":null,"queuedMessages":1}}' AS BLOB));
INSERT INTO frames VALUES (24, CAST('{"seq":24,"event":"session:message","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","messageId":"2b527cd0-5b29-448c-81d7-6a487278c326","state":"queued","note":null,"queuedMessages":1}}' AS BLOB));
INSERT INTO frames VALUES (25, CAST('{"seq":25,"event":"session:snapshot","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","snapshot":"6c8e3488a7e60c0dc9caef87b4b737f74c6046fd"}}' AS BLOB));
INSERT INTO frames VALUES (28, CAST('f7c64525-ab98-418e-8f16-9bff2a57743a 7
{"seq":27,"event":"session:status","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","status":"running","reason":"working","statusSince":1798206494541,"updatedAt":1798206494542,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","openRequests":0,"liveSubagents":0,"exitCode":null}}
{"seq":28,"event":"session:message","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","messageId":"2b527cd0-5b29-448c-81d7-6a487278c326","state":"delivered","note":null,"queuedMessages":0}}' AS BLOB));
INSERT INTO frames VALUES (29, CAST('{"seq":29,"event":"backlog:update","data":{"tasks":[],"status":{"paused":false,"hold":null,"running":1,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (31, CAST('f7c64525-ab98-418e-8f16-9bff2a57743a 8
{"seq":31,"event":"session:status","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","status":"done","reason":"finished","statusSince":1798206494580,"updatedAt":1798206494582,"statusSource":"hook","statusNote":null,"activity":"done","claudeSessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (32, CAST('{"seq":32,"event":"backlog:update","data":{"tasks":[],"status":{"paused":false,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (33, CAST('{"seq":33,"event":"landing:update","data":{"id":"cb4f0116-99d9-4ec8-886e-885c51c327ca","sessionId":"f7c64525-ab98-418e-8f16-9bff2a57743a","state":"queued","repoPath":"/nonexistent/repo","baseBranch":"main","head":"6c8e3488a7e60c0dc9caef87b4b737f74c6046fd","method":"squash","round":0,"withAgent":false,"note":null,"files":[],"commit":null,"createdAt":1798206494640,"updatedAt":1798206494640}}' AS BLOB));
INSERT INTO frames VALUES (34, CAST('{"seq":34,"event":"landing:update","data":{"id":"cb4f0116-99d9-4ec8-886e-885c51c327ca","sessionId":"f7c64525-ab98-418e-8f16-9bff2a57743a","state":"testing","repoPath":"/nonexistent/repo","baseBranch":"main","head":"6c8e3488a7e60c0dc9caef87b4b737f74c6046fd","method":"squash","round":0,"withAgent":false,"note":null,"files":[],"commit":null,"createdAt":1798206494640,"updatedAt":1798206494646}}' AS BLOB));
INSERT INTO frames VALUES (35, CAST('{"seq":35,"event":"landing:update","data":{"id":"cb4f0116-99d9-4ec8-886e-885c51c327ca","sessionId":"f7c64525-ab98-418e-8f16-9bff2a57743a","state":"testing","repoPath":"/nonexistent/repo","baseBranch":"main","head":"6c8e3488a7e60c0dc9caef87b4b737f74c6046fd","method":"squash","round":0,"withAgent":false,"note":"The repo has no `test` command, so nothing was tested.","files":[],"commit":null,"createdAt":1798206494640,"updatedAt":1798206494669}}' AS BLOB));
INSERT INTO frames VALUES (36, CAST('{"seq":36,"event":"landing:update","data":{"id":"cb4f0116-99d9-4ec8-886e-885c51c327ca","sessionId":"f7c64525-ab98-418e-8f16-9bff2a57743a","state":"landed","repoPath":"/nonexistent/repo","baseBranch":"main","head":"6c8e3488a7e60c0dc9caef87b4b737f74c6046fd","method":"squash","round":0,"withAgent":false,"note":"The repo has no `test` command, so nothing was tested.","files":[],"commit":"4a5e92b92c85ab486d15c1634850f329d2dd7cdc","createdAt":1798206494640,"updatedAt":1798206494705}}' AS BLOB));
INSERT INTO frames VALUES (37, CAST('{"seq":37,"event":"session:changes","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","changedFiles":0,"collidesIn":[]}}' AS BLOB));
INSERT INTO frames VALUES (38, CAST('{"seq":38,"event":"session:usage","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","costUsd":0.00258,"contextPct":0.0}}' AS BLOB));
INSERT INTO frames VALUES (39, CAST('f7c64525-ab98-418e-8f16-9bff2a57743a 9' AS BLOB));
INSERT INTO frames VALUES (41, CAST('{"seq":40,"event":"session:status","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a","status":"archived","reason":"archived","statusSince":1798206494845,"updatedAt":1798206494846,"statusSource":"poll","statusNote":null,"activity":null,"claudeSessionId":"f9f19d50-be4d-4340-879a-556846e8bd85","openRequests":0,"liveSubagents":0,"exitCode":null}}
{"seq":41,"event":"session:archived","data":{"id":"f7c64525-ab98-418e-8f16-9bff2a57743a"}}' AS BLOB));
INSERT INTO frames VALUES (42, CAST('{"seq":42,"event":"backlog:update","data":{"tasks":[{"id":"fe971793-9d5d-4e44-afc2-6adf39393ddf","title":"Still to do","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"waiting","note":null,"sessionId":null,"after":[],"priority":0,"position":2,"paused":false,"createdAt":1798206494866,"updatedAt":1798206494866}],"status":{"paused":true,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (43, CAST('{"seq":43,"event":"session:new","data":{"id":"e4703a94-6c97-4e10-a1a3-68b606465511","name":"asking","prompt":"","external":true,"repoPath":null,"baseBranch":null,"branch":null,"worktreePath":null,"model":null,"effort":null,"permissionMode":null,"sandboxProfile":"trusted","host":"local","node":null,"leftBehind":[],"claudeSessionId":null,"status":"idle","reason":"ready","statusSource":"poll","statusSince":1798206494869,"statusNote":null,"activity":null,"openRequests":0,"liveSubagents":0,"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":null,"budgetUsd":null,"costUsd":null,"contextPct":null,"exitCode":null,"snapshot":null,"seen":null,"changedFiles":null,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798206494869,"updatedAt":1798206494869,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (46, CAST('e4703a94-6c97-4e10-a1a3-68b606465511 1
{"seq":45,"event":"request:new","data":{"id":"e4703a94-1","sessionId":"e4703a94-6c97-4e10-a1a3-68b606465511","kind":"permission","toolName":"Bash","input":{"command":"ls"},"asDialog":false,"agentId":null,"summary":"Bash: ls","createdAt":1798206494895}}
{"seq":46,"event":"session:status","data":{"id":"e4703a94-6c97-4e10-a1a3-68b606465511","status":"blocked","reason":"permission","statusSince":1798206494895,"updatedAt":1798206494895,"statusSource":"hook","statusNote":null,"activity":"Bash: ls","claudeSessionId":"conversation","openRequests":1,"liveSubagents":0,"exitCode":null}}' AS BLOB));
CREATE TABLE repo_configs (
        repo_path TEXT PRIMARY KEY,
        config BLOB NOT NULL
    );
INSERT INTO repo_configs VALUES ('/nonexistent/repo', CAST('{"max_agents":2}' AS BLOB));
CREATE TABLE devices (
        id TEXT PRIMARY KEY,
        record BLOB NOT NULL
    );
INSERT INTO devices VALUES ('30964ef3-b7fe-4c7f-a716-02a4e9c23263', CAST('{"id":"30964ef3-b7fe-4c7f-a716-02a4e9c23263","name":"A browser","token_hash":"62ec6cdfae71718f25bc47f92c21a73bbd48a10925f6d8774435fe1b0aa82641","created_at":1798206494901,"last_seen_at":1798206494901}' AS BLOB));
CREATE TABLE push_subscriptions (
        endpoint TEXT PRIMARY KEY,
        device_id TEXT REFERENCES devices ON DELETE CASCADE,
        record BLOB NOT NULL
    );
CREATE TABLE tasks (
        id TEXT PRIMARY KEY,
        record BLOB NOT NULL,
        prompt TEXT NOT NULL
    );
INSERT INTO tasks VALUES ('4c35bea8-aec7-436d-b443-8f11177570ed', CAST('{"id":"4c35bea8-aec7-436d-b443-8f11177570ed","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repo_path":"/nonexistent/repo","base_branch":"main","session_fields":{"permission_mode":"manual"},"position":1,"created_at":1798206493609,"updated_at":1798206494446,"after":[],"priority":0,"paused":false,"repo_limit":2,"state":"done","note":null,"session_id":"f7c64525-ab98-418e-8f16-9bff2a57743a","started_on":"local","work":"876ba6805043165664f2f74051dc88c9fa25cd85"}' AS BLOB), 'Add a note. STEPS: [{"tool": "Bash", "input": {"command": "touch note"}}]');
INSERT INTO tasks VALUES ('fe971793-9d5d-4e44-afc2-6adf39393ddf', CAST('{"id":"fe971793-9d5d-4e44-afc2-6adf39393ddf","title":"Still to do","repo_path":"/nonexistent/repo","base_branch":"main","session_fields":{},"position":2,"created_at":1798206494866,"updated_at":1798206494866,"after":[],"priority":0,"paused":false,"repo_limit":2,"state":"waiting","note":null,"session_id":null,"started_on":"local","work":null}' AS BLOB), 'Still to do');
CREATE TABLE landings (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL,
        output TEXT NOT NULL
    );
INSERT INTO landings VALUES ('cb4f0116-99d9-4ec8-886e-885c51c327ca', 'f7c64525-ab98-418e-8f16-9bff2a57743a', CAST('{"id":"cb4f0116-99d9-4ec8-886e-885c51c327ca","session_id":"f7c64525-ab98-418e-8f16-9bff2a57743a","repo_path":"/nonexistent/repo","base_branch":"main","head":"6c8e3488a7e60c0dc9caef87b4b737f74c6046fd","method":"squash","created_at":1798206494640,"updated_at":1798206494705,"message":null,"may_go_back":true,"state":"landed","round":0,"told_in":null,"told_at":0,"users_to_mend":false,"asks":null,"note":"The repo has no `test` command, so nothing was tested.","files":[],"onto":"d45a4b85f7b6c4c69b14f50e7b630ed83250b7c3","commit":"4a5e92b92c85ab486d15c1634850f329d2dd7cdc","passed":true,"pushed":false}' AS BLOB), '');
CREATE TABLE facts (
        name TEXT PRIMARY KEY,
        value BLOB NOT NULL
    );
INSERT INTO facts VALUES ('backlog paused', CAST('true' AS BLOB));
CREATE TABLE usage_files (
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        name TEXT NOT NULL,
        offset INTEGER NOT NULL,
        PRIMARY KEY (session_id, name)
    );
INSERT INTO usage_files VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', 'projects/-nonexistent-state-workspaces-add-a-note-steps-f7c64525/f9f19d50-be4d-4340-879a-556846e8bd85.jsonl', 176353);
CREATE TABLE usage_messages (
        id TEXT PRIMARY KEY, session_id TEXT, agent_id TEXT, model TEXT, day TEXT, long INT,
        input INT, output INT, cache_read INT, cache_write INT, cache_write_1h INT
    ) WITHOUT ROWID;
INSERT INTO usage_messages VALUES ('msg_025c72c3026e46998ef652ef', 'f7c64525-ab98-418e-8f16-9bff2a57743a', '', 'claude-opus-5-6', '2026-12-25', 0, 100, 20, 50, 10, 0);
INSERT INTO usage_messages VALUES ('msg_7169d3dfe6ba457dad6852c9', 'f7c64525-ab98-418e-8f16-9bff2a57743a', '', 'claude-opus-5-6', '2026-12-25', 0, 100, 20, 50, 10, 0);
INSERT INTO usage_messages VALUES ('msg_d8935a258a824e2ab39c0855', 'f7c64525-ab98-418e-8f16-9bff2a57743a', '', 'claude-opus-5-6', '2026-12-25', 0, 100, 20, 50, 10, 0);
CREATE TABLE usage_sums (
        session_id TEXT,  -- The sums outlast it: see `pruning.fold_usage`.
        agent_id TEXT, model TEXT, day TEXT, long INT, messages INT,
        input INT, output INT, cache_read INT, cache_write INT, cache_write_1h INT,
        PRIMARY KEY (session_id, agent_id, model, day, long)
    ) WITHOUT ROWID;
INSERT INTO usage_sums VALUES ('f7c64525-ab98-418e-8f16-9bff2a57743a', '', 'claude-opus-5-6', '2026-12-25', 0, 3, 300, 60, 150, 30, 0);
CREATE INDEX usage_sums_by_day ON usage_sums (day);
CREATE TABLE consents (
        repo_path TEXT NOT NULL,
        asks BLOB NOT NULL,
        PRIMARY KEY (repo_path, asks)
    );
CREATE TRIGGER usage_added AFTER INSERT ON usage_messages BEGIN
        INSERT INTO usage_sums VALUES (
            new.session_id, new.agent_id, new.model, new.day, new.long, 1,
            new.input, new.output, new.cache_read, new.cache_write, new.cache_write_1h
        ) ON CONFLICT (session_id, agent_id, model, day, long) DO UPDATE SET
            messages = messages + 1,
            input = input + new.input,
            output = output + new.output,
            cache_read = cache_read + new.cache_read,
            cache_write = cache_write + new.cache_write,
            cache_write_1h = cache_write_1h + new.cache_write_1h;
    END;
CREATE TRIGGER usage_grown AFTER UPDATE ON usage_messages BEGIN
        UPDATE usage_sums SET
            input = input + new.input - old.input,
            output = output + new.output - old.output,
            cache_read = cache_read + new.cache_read - old.cache_read,
            cache_write = cache_write + new.cache_write - old.cache_write,
            cache_write_1h = cache_write_1h + new.cache_write_1h - old.cache_write_1h
        WHERE (session_id, agent_id, model, day, long)
            = (old.session_id, old.agent_id, old.model, old.day, old.long);
    END;
