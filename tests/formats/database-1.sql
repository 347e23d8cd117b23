-- Written by `python -m tests.formats.renew database`.
PRAGMA user_version = 1;
CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        prompt TEXT NOT NULL
    );
INSERT INTO sessions VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', 'Add a note. STEPS: [{"tool": "Bash", "input": {"command": "touch note"}}]');
INSERT INTO sessions VALUES ('d0a20b70-47d6-4c5d-819c-69acf34076b8', '');
CREATE TABLE session_records (
        id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL
    );
INSERT INTO session_records VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', CAST('{"id":"b5767c59-573d-40f5-94b3-20a5693df691","name":"landed","state":{"request_prefix":"2ab52682","phase":"archived","phase_at":1798212110787,"status_at":1798212110787,"claude_session_id":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","has_sidecar":true,"prompted":true,"prompt_id":"64ca2b2b-e028-4e6e-b644-bcb93436883d","ended_calls":["toolu_760f88da89e441619fd670ea"],"request_count":1,"request_closed_at":1798212110081,"hook_at":1798212110697,"view":"idle","view_at":1798212110384,"progress_at":1798212110697},"created_at":1798212109239,"updated_at":1798212110788,"workspace":{"repo_path":"/nonexistent/repo","base_branch":"main","base_commit":"8f122d3bd28ea19d69d9df3bde2f525c0e6e4565","branch":"shepherd/landed","path":"/nonexistent/state/workspaces/add-a-note-steps-b5767c59","included":[],"borrowed_objects":[],"branch_at":null,"forked_at":null,"landed":{"work":"59dbc8fb35051094a8e5848083769e61df368eea","commit":"607bd25dec640a60cf5db3493790ff4308a85b01"}},"permission_mode":"manual","needs":{"cpu_mhz":null,"memory_mb":null,"constraints":[]},"link_key_hash":"ca9d826fb2ce1bda824775924d07d97438b958fb9343dc328b83209b922f89ea","run":1,"spooled":11,"event_count":9,"events_by_minute":{"29970201":9},"claude_config_dir":"/nonexistent/home/.claude","snapshot":{"commit":"59dbc8fb35051094a8e5848083769e61df368eea","head":"8f122d3bd28ea19d69d9df3bde2f525c0e6e4565","head_branch":"shepherd/landed","index_tree":"87565bb089745a43d973d4b68578e4626c0bd91c","tree":"da32f76f4247ab3886ca165304ffe9cadbbaced6","complete":true},"archived_at":1798212110787,"task_id":"a4bd1476-d29b-4cb4-a7ea-8116ab7c1251","changed_files":0,"conversations":["6813fdc6-079b-48bc-8d0c-ddfb40729d8f"],"cost_usd":0.00258,"priced_cost_usd":0.00258,"context_tokens":160,"context_size":1000000}' AS BLOB));
INSERT INTO session_records VALUES ('d0a20b70-47d6-4c5d-819c-69acf34076b8', CAST('{"id":"d0a20b70-47d6-4c5d-819c-69acf34076b8","name":"asking","state":{"request_prefix":"d0a20b70","phase":"working","phase_at":1798212110862,"status_at":1798212110862,"source":"hook","claude_session_id":"conversation","prompted":true,"requests":[{"id":"d0a20b70-1","kind":"permission","origin":"hook","created_at":1798212110862,"summary":"Bash: ls","tool_name":"Bash","digest":"ed8254de0f58ec1d3a95bc910f984e0c","likeness":"ed8254de0f58ec1d3a95bc910f984e0c","needle":"╌ls╌"}],"request_count":1,"hook_at":1798212110862,"progress_at":1798212110862},"created_at":1798212110816,"updated_at":1798212110863,"token_hash":"df8eb80a4a37324ea92e9e04a7b7655c724a591345b2b776be8c67ab64b86925","run":1,"on_host":true,"event_count":1,"events_by_minute":{"29970201":1},"conversations":["conversation"]}' AS BLOB));
CREATE TABLE events (
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        seq INTEGER NOT NULL,
        listed BLOB NOT NULL,
        whole_payload BLOB,  -- Only where the listed one is cut.
        UNIQUE (session_id, seq)
    );
INSERT INTO events VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', 1, CAST('{"seq":1,"event":"SessionStart","sessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","receivedAt":1798212109647,"source":"startup","payload":{"session_id":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-b5767c59/6813fdc6-079b-48bc-8d0c-ddfb40729d8f.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-b5767c59","hook_event_name":"SessionStart","source":"startup","model":"claude-opus-5-6"}
}' AS BLOB), NULL);
INSERT INTO events VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', 2, CAST('{"seq":2,"event":"UserPromptSubmit","sessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","receivedAt":1798212109840,"summary":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","payload":{"session_id":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-b5767c59/6813fdc6-079b-48bc-8d0c-ddfb40729d8f.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-b5767c59","prompt_id":"ecab957f-de73-47b3-9b89-9076d1e2df47","permission_mode":"default","hook_event_name":"UserPromptSubmit","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', 3, CAST('{"seq":3,"event":"PreToolUse","sessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","receivedAt":1798212109967,"toolName":"Bash","toolUseId":"toolu_760f88da89e441619fd670ea","summary":"Bash: touch note","payload":{"session_id":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-b5767c59/6813fdc6-079b-48bc-8d0c-ddfb40729d8f.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-b5767c59","prompt_id":"ecab957f-de73-47b3-9b89-9076d1e2df47","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"touch note"},"tool_use_id":"toolu_760f88da89e441619fd670ea"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', 4, CAST('{"seq":4,"event":"PermissionRequest","sessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","receivedAt":1798212109999,"toolName":"Bash","summary":"Bash: touch note","payload":{"session_id":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-b5767c59/6813fdc6-079b-48bc-8d0c-ddfb40729d8f.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-b5767c59","prompt_id":"ecab957f-de73-47b3-9b89-9076d1e2df47","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"touch note"},"permission_suggestions":[{"type":"addDirectories","directories":["/nonexistent/state/workspaces/add-a-note-steps-b5767c59"],"destination":"session"},{"type":"setMode","mode":"acceptEdits","destination":"session"}]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', 5, CAST('{"seq":5,"event":"PostToolUse","sessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","receivedAt":1798212110146,"toolName":"Bash","toolUseId":"toolu_760f88da89e441619fd670ea","status":"ok","summary":"Bash: touch note","durationMs":40,"payload":{"session_id":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-b5767c59/6813fdc6-079b-48bc-8d0c-ddfb40729d8f.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-b5767c59","prompt_id":"ecab957f-de73-47b3-9b89-9076d1e2df47","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PostToolUse","tool_name":"Bash","tool_input":{"command":"touch note"},"tool_response":{"stdout":"","stderr":"","interrupted":false,"isImage":false,"noOutputExpected":true},"tool_use_id":"toolu_760f88da89e441619fd670ea","duration_ms":40}}' AS BLOB), NULL);
INSERT INTO events VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', 6, CAST('{"seq":6,"event":"Stop","sessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","receivedAt":1798212110198,"summary":"done","payload":{"session_id":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-b5767c59/6813fdc6-079b-48bc-8d0c-ddfb40729d8f.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-b5767c59","prompt_id":"ecab957f-de73-47b3-9b89-9076d1e2df47","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"Stop","stop_hook_active":false,"last_assistant_message":"done","background_tasks":[],"session_crons":[]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', 7, CAST('{"seq":7,"event":"UserPromptSubmit","sessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","receivedAt":1798212110465,"summary":"Thanks","payload":{"session_id":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-b5767c59/6813fdc6-079b-48bc-8d0c-ddfb40729d8f.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-b5767c59","prompt_id":"64ca2b2b-e028-4e6e-b644-bcb93436883d","permission_mode":"default","hook_event_name":"UserPromptSubmit","prompt":"Thanks"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', 8, CAST('{"seq":8,"event":"Stop","sessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","receivedAt":1798212110510,"summary":"done","payload":{"session_id":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-b5767c59/6813fdc6-079b-48bc-8d0c-ddfb40729d8f.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-b5767c59","prompt_id":"64ca2b2b-e028-4e6e-b644-bcb93436883d","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"Stop","stop_hook_active":false,"last_assistant_message":"done","background_tasks":[],"session_crons":[]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', 9, CAST('{"seq":9,"event":"SessionEnd","sessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","receivedAt":1798212110697,"reason":"other","payload":{"session_id":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-b5767c59/6813fdc6-079b-48bc-8d0c-ddfb40729d8f.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-b5767c59","prompt_id":"64ca2b2b-e028-4e6e-b644-bcb93436883d","hook_event_name":"SessionEnd","reason":"other"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('d0a20b70-47d6-4c5d-819c-69acf34076b8', 1, CAST('{"seq":1,"event":"PermissionRequest","sessionId":"conversation","receivedAt":1798212110862,"toolName":"Bash","summary":"Bash: ls","payload":{"session_id":"conversation","hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"ls"}}}' AS BLOB), NULL);
CREATE TABLE requests (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        input BLOB  -- NULL once the request has closed.
    );
INSERT INTO requests VALUES ('2ab52682-1', 'b5767c59-573d-40f5-94b3-20a5693df691', NULL);
INSERT INTO requests VALUES ('d0a20b70-1', 'd0a20b70-47d6-4c5d-819c-69acf34076b8', CAST('{"command":"ls"}' AS BLOB));
CREATE TABLE messages (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        state TEXT NOT NULL,
        record BLOB NOT NULL
    );
INSERT INTO messages VALUES ('590ed979-18f8-4992-aad4-6592eef2ac4a', 'b5767c59-573d-40f5-94b3-20a5693df691', 'delivered', CAST('{"id":"590ed979-18f8-4992-aad4-6592eef2ac4a","session_id":"b5767c59-573d-40f5-94b3-20a5693df691","text":"Thanks","created_at":1798212110384,"images":[],"state":"delivered","note":null,"typed_in_run":1,"transcript_offset":168526}' AS BLOB));
CREATE INDEX messages_by_session ON messages (session_id, state);
CREATE TABLE frames (
        seq INTEGER PRIMARY KEY,
        frame BLOB NOT NULL
    );
INSERT INTO frames VALUES (1, CAST('{"seq":1,"event":"backlog:update","data":{"tasks":[{"id":"a4bd1476-d29b-4cb4-a7ea-8116ab7c1251","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"running","note":null,"sessionId":"b5767c59-573d-40f5-94b3-20a5693df691","after":[],"priority":0,"position":1,"paused":false,"createdAt":1798212109222,"updatedAt":1798212109223}],"status":{"paused":false,"hold":null,"running":1,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (2, CAST('{"seq":2,"event":"session:new","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","name":"add-a-note-steps","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","external":false,"repoPath":"/nonexistent/repo","baseBranch":"main","branch":"shepherd/add-a-note-steps","worktreePath":"/nonexistent/state/workspaces/add-a-note-steps-b5767c59","model":null,"effort":null,"permissionMode":"manual","sandboxProfile":"trusted","host":"local","node":null,"leftBehind":[],"claudeSessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","status":"running","reason":"starting","statusSource":"poll","statusSince":1798212109254,"statusNote":null,"activity":null,"openRequests":0,"liveSubagents":0,"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":"a4bd1476-d29b-4cb4-a7ea-8116ab7c1251","budgetUsd":null,"costUsd":null,"contextPct":null,"exitCode":null,"snapshot":null,"seen":null,"changedFiles":null,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798212109239,"updatedAt":1798212109275,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (4, CAST('b5767c59-573d-40f5-94b3-20a5693df691 1
{"seq":4,"event":"session:activity","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","status":"running","reason":"starting","statusSince":1798212109254,"updatedAt":1798212109649,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (6, CAST('b5767c59-573d-40f5-94b3-20a5693df691 2
{"seq":6,"event":"session:status","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","status":"running","reason":"working","statusSince":1798212109840,"updatedAt":1798212109841,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (8, CAST('b5767c59-573d-40f5-94b3-20a5693df691 3
{"seq":8,"event":"session:activity","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","status":"running","reason":"working","statusSince":1798212109840,"updatedAt":1798212109968,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (11, CAST('b5767c59-573d-40f5-94b3-20a5693df691 4
{"seq":10,"event":"request:new","data":{"id":"2ab52682-1","sessionId":"b5767c59-573d-40f5-94b3-20a5693df691","kind":"permission","toolName":"Bash","input":{"command":"touch note"},"asDialog":false,"agentId":null,"summary":"Bash: touch note","createdAt":1798212109999}}
{"seq":11,"event":"session:status","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","status":"blocked","reason":"permission","statusSince":1798212109999,"updatedAt":1798212110001,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","openRequests":1,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (12, CAST('{"seq":12,"event":"session:usage","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","costUsd":null,"contextPct":null}}' AS BLOB));
INSERT INTO frames VALUES (14, CAST('{"seq":13,"event":"request:closed","data":{"id":"2ab52682-1","sessionId":"b5767c59-573d-40f5-94b3-20a5693df691","outcome":"answered"}}
{"seq":14,"event":"session:status","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","status":"running","reason":"working","statusSince":1798212110081,"updatedAt":1798212110082,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (16, CAST('b5767c59-573d-40f5-94b3-20a5693df691 5
{"seq":16,"event":"session:activity","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","status":"running","reason":"working","statusSince":1798212110081,"updatedAt":1798212110146,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (18, CAST('b5767c59-573d-40f5-94b3-20a5693df691 6
{"seq":18,"event":"session:status","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","status":"done","reason":"finished","statusSince":1798212110198,"updatedAt":1798212110199,"statusSource":"hook","statusNote":null,"activity":"done","claudeSessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (19, CAST('{"seq":19,"event":"session:snapshot","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","snapshot":"59dbc8fb35051094a8e5848083769e61df368eea"}}' AS BLOB));
INSERT INTO frames VALUES (20, CAST('{"seq":20,"event":"backlog:update","data":{"tasks":[{"id":"a4bd1476-d29b-4cb4-a7ea-8116ab7c1251","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"done","note":null,"sessionId":"b5767c59-573d-40f5-94b3-20a5693df691","after":[],"priority":0,"position":1,"paused":false,"createdAt":1798212109222,"updatedAt":1798212110263}],"status":{"paused":false,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (21, CAST('{"seq":21,"event":"session:changes","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","changedFiles":1,"collidesIn":[]}}' AS BLOB));
INSERT INTO frames VALUES (22, CAST('{"seq":22,"event":"session:updated","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","name":"landed","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","external":false,"repoPath":"/nonexistent/repo","baseBranch":"main","branch":"shepherd/landed","worktreePath":"/nonexistent/state/workspaces/add-a-note-steps-b5767c59","model":null,"effort":null,"permissionMode":"manual","sandboxProfile":"trusted","host":"local","node":null,"leftBehind":[],"claudeSessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","status":"done","reason":"finished","statusSource":"hook","statusSince":1798212110198,"statusNote":null,"activity":"done","openRequests":0,"liveSubagents":0,"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":"a4bd1476-d29b-4cb4-a7ea-8116ab7c1251","budgetUsd":null,"costUsd":null,"contextPct":null,"exitCode":null,"snapshot":"59dbc8fb35051094a8e5848083769e61df368eea","seen":null,"changedFiles":1,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798212109239,"updatedAt":1798212110380,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (23, CAST('{"seq":23,"event":"session:message","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","messageId":"590ed979-18f8-4992-aad4-6592eef2ac4a","state":"queued","note":null,"queuedMessages":1}}' AS BLOB));
INSERT INTO frames VALUES (24, CAST('{"seq":24,"event":"session:message","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","messageId":"590ed979-18f8-4992-aad4-6592eef2ac4a","state":"queued","note":null,"queuedMessages":1}}' AS BLOB));
INSERT INTO frames VALUES (27, CAST('b5767c59-573d-40f5-94b3-20a5693df691 7
{"seq":26,"event":"session:status","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","status":"running","reason":"working","statusSince":1798212110465,"updatedAt":1798212110466,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","openRequests":0,"liveSubagents":0,"exitCode":null}}
{"seq":27,"event":"session:message","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","messageId":"590ed979-18f8-4992-aad4-6592eef2ac4a","state":"delivered","note":null,"queuedMessages":0}}' AS BLOB));
INSERT INTO frames VALUES (28, CAST('{"seq":28,"event":"backlog:update","data":{"tasks":[],"status":{"paused":false,"hold":null,"running":1,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (30, CAST('b5767c59-573d-40f5-94b3-20a5693df691 8
{"seq":30,"event":"session:status","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","status":"done","reason":"finished","statusSince":1798212110510,"updatedAt":1798212110511,"statusSource":"hook","statusNote":null,"activity":"done","claudeSessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (31, CAST('{"seq":31,"event":"backlog:update","data":{"tasks":[],"status":{"paused":false,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (32, CAST('{"seq":32,"event":"session:snapshot","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","snapshot":"59dbc8fb35051094a8e5848083769e61df368eea"}}' AS BLOB));
INSERT INTO frames VALUES (33, CAST('{"seq":33,"event":"landing:update","data":{"id":"46af214e-fdeb-49b1-8f5b-a09a8aa898b7","sessionId":"b5767c59-573d-40f5-94b3-20a5693df691","state":"queued","repoPath":"/nonexistent/repo","baseBranch":"main","head":"59dbc8fb35051094a8e5848083769e61df368eea","method":"squash","round":0,"withAgent":false,"note":null,"files":[],"commit":null,"createdAt":1798212110565,"updatedAt":1798212110565}}' AS BLOB));
INSERT INTO frames VALUES (34, CAST('{"seq":34,"event":"landing:update","data":{"id":"46af214e-fdeb-49b1-8f5b-a09a8aa898b7","sessionId":"b5767c59-573d-40f5-94b3-20a5693df691","state":"testing","repoPath":"/nonexistent/repo","baseBranch":"main","head":"59dbc8fb35051094a8e5848083769e61df368eea","method":"squash","round":0,"withAgent":false,"note":null,"files":[],"commit":null,"createdAt":1798212110565,"updatedAt":1798212110574}}' AS BLOB));
INSERT INTO frames VALUES (35, CAST('{"seq":35,"event":"landing:update","data":{"id":"46af214e-fdeb-49b1-8f5b-a09a8aa898b7","sessionId":"b5767c59-573d-40f5-94b3-20a5693df691","state":"testing","repoPath":"/nonexistent/repo","baseBranch":"main","head":"59dbc8fb35051094a8e5848083769e61df368eea","method":"squash","round":0,"withAgent":false,"note":"The repo has no `test` command, so nothing was tested.","files":[],"commit":null,"createdAt":1798212110565,"updatedAt":1798212110605}}' AS BLOB));
INSERT INTO frames VALUES (36, CAST('{"seq":36,"event":"landing:update","data":{"id":"46af214e-fdeb-49b1-8f5b-a09a8aa898b7","sessionId":"b5767c59-573d-40f5-94b3-20a5693df691","state":"landed","repoPath":"/nonexistent/repo","baseBranch":"main","head":"59dbc8fb35051094a8e5848083769e61df368eea","method":"squash","round":0,"withAgent":false,"note":"The repo has no `test` command, so nothing was tested.","files":[],"commit":"607bd25dec640a60cf5db3493790ff4308a85b01","createdAt":1798212110565,"updatedAt":1798212110646}}' AS BLOB));
INSERT INTO frames VALUES (37, CAST('{"seq":37,"event":"session:usage","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","costUsd":0.00258,"contextPct":0.0}}' AS BLOB));
INSERT INTO frames VALUES (38, CAST('{"seq":38,"event":"session:changes","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","changedFiles":0,"collidesIn":[]}}' AS BLOB));
INSERT INTO frames VALUES (39, CAST('b5767c59-573d-40f5-94b3-20a5693df691 9' AS BLOB));
INSERT INTO frames VALUES (41, CAST('{"seq":40,"event":"session:status","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","status":"archived","reason":"archived","statusSince":1798212110787,"updatedAt":1798212110788,"statusSource":"poll","statusNote":null,"activity":null,"claudeSessionId":"6813fdc6-079b-48bc-8d0c-ddfb40729d8f","openRequests":0,"liveSubagents":0,"exitCode":null}}
{"seq":41,"event":"session:archived","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691"}}' AS BLOB));
INSERT INTO frames VALUES (42, CAST('{"seq":42,"event":"backlog:update","data":{"tasks":[],"status":{"paused":true,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (43, CAST('{"seq":43,"event":"session:new","data":{"id":"d0a20b70-47d6-4c5d-819c-69acf34076b8","name":"asking","prompt":"","external":true,"repoPath":null,"baseBranch":null,"branch":null,"worktreePath":null,"model":null,"effort":null,"permissionMode":null,"sandboxProfile":"trusted","host":"local","node":null,"leftBehind":[],"claudeSessionId":null,"status":"idle","reason":"ready","statusSource":"poll","statusSince":1798212110816,"statusNote":null,"activity":null,"openRequests":0,"liveSubagents":0,"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":null,"budgetUsd":null,"costUsd":null,"contextPct":null,"exitCode":null,"snapshot":null,"seen":null,"changedFiles":null,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798212110816,"updatedAt":1798212110816,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (44, CAST('{"seq":44,"event":"backlog:update","data":{"tasks":[{"id":"691bc4b4-af95-426d-9ed9-dc65eca86c2e","title":"Still to do","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"waiting","note":null,"sessionId":null,"after":[],"priority":0,"position":2,"paused":false,"createdAt":1798212110813,"updatedAt":1798212110813}],"status":{"paused":true,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (47, CAST('d0a20b70-47d6-4c5d-819c-69acf34076b8 1
{"seq":46,"event":"request:new","data":{"id":"d0a20b70-1","sessionId":"d0a20b70-47d6-4c5d-819c-69acf34076b8","kind":"permission","toolName":"Bash","input":{"command":"ls"},"asDialog":false,"agentId":null,"summary":"Bash: ls","createdAt":1798212110862}}
{"seq":47,"event":"session:status","data":{"id":"d0a20b70-47d6-4c5d-819c-69acf34076b8","status":"blocked","reason":"permission","statusSince":1798212110862,"updatedAt":1798212110863,"statusSource":"hook","statusNote":null,"activity":"Bash: ls","claudeSessionId":"conversation","openRequests":1,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (48, CAST('{"seq":48,"event":"session:usage","data":{"id":"b5767c59-573d-40f5-94b3-20a5693df691","costUsd":0.00258,"contextPct":0.0}}' AS BLOB));
CREATE TABLE repo_configs (
        repo_path TEXT PRIMARY KEY,
        config BLOB NOT NULL
    );
INSERT INTO repo_configs VALUES ('/nonexistent/repo', CAST('{"max_agents":2}' AS BLOB));
CREATE TABLE devices (
        id TEXT PRIMARY KEY,
        record BLOB NOT NULL
    );
INSERT INTO devices VALUES ('e52cf884-1bf6-47f6-94eb-1ad262fb9109', CAST('{"id":"e52cf884-1bf6-47f6-94eb-1ad262fb9109","name":"A browser","token_hash":"1f59f83801c07fdabba3910b2718085644dcf02d01a56840c4f43694be2b3705","created_at":1798212110871,"last_seen_at":1798212110871}' AS BLOB));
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
INSERT INTO tasks VALUES ('a4bd1476-d29b-4cb4-a7ea-8116ab7c1251', CAST('{"id":"a4bd1476-d29b-4cb4-a7ea-8116ab7c1251","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repo_path":"/nonexistent/repo","base_branch":"main","session_fields":{"permission_mode":"manual"},"position":1,"created_at":1798212109222,"updated_at":1798212110263,"after":[],"priority":0,"paused":false,"repo_limit":2,"state":"done","note":null,"session_id":"b5767c59-573d-40f5-94b3-20a5693df691","started_on":"local","work":"255c7d894207441a9fcfc432cab370b9799049e4"}' AS BLOB), 'Add a note. STEPS: [{"tool": "Bash", "input": {"command": "touch note"}}]');
INSERT INTO tasks VALUES ('691bc4b4-af95-426d-9ed9-dc65eca86c2e', CAST('{"id":"691bc4b4-af95-426d-9ed9-dc65eca86c2e","title":"Still to do","repo_path":"/nonexistent/repo","base_branch":"main","session_fields":{},"position":2,"created_at":1798212110813,"updated_at":1798212110813,"after":[],"priority":0,"paused":false,"repo_limit":2,"state":"waiting","note":null,"session_id":null,"started_on":"local","work":null}' AS BLOB), 'Still to do');
CREATE TABLE landings (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL,
        output TEXT NOT NULL
    );
INSERT INTO landings VALUES ('46af214e-fdeb-49b1-8f5b-a09a8aa898b7', 'b5767c59-573d-40f5-94b3-20a5693df691', CAST('{"id":"46af214e-fdeb-49b1-8f5b-a09a8aa898b7","session_id":"b5767c59-573d-40f5-94b3-20a5693df691","repo_path":"/nonexistent/repo","base_branch":"main","head":"59dbc8fb35051094a8e5848083769e61df368eea","method":"squash","created_at":1798212110565,"updated_at":1798212110646,"message":null,"may_go_back":true,"state":"landed","round":0,"told_in":null,"told_at":0,"users_to_mend":false,"asks":null,"note":"The repo has no `test` command, so nothing was tested.","files":[],"onto":"8f122d3bd28ea19d69d9df3bde2f525c0e6e4565","commit":"607bd25dec640a60cf5db3493790ff4308a85b01","passed":true,"pushed":false}' AS BLOB), '');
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
INSERT INTO usage_files VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', 'projects/-nonexistent-state-workspaces-add-a-note-steps-b5767c59/6813fdc6-079b-48bc-8d0c-ddfb40729d8f.jsonl', 174856);
CREATE TABLE usage_messages (
        id TEXT PRIMARY KEY, session_id TEXT, agent_id TEXT, model TEXT, day TEXT, long INT,
        input INT, output INT, cache_read INT, cache_write INT, cache_write_1h INT
    ) WITHOUT ROWID;
INSERT INTO usage_messages VALUES ('msg_46b4a137a1b14820b11b1da0', 'b5767c59-573d-40f5-94b3-20a5693df691', '', 'claude-opus-5-6', '2026-12-25', 0, 100, 20, 50, 10, 0);
INSERT INTO usage_messages VALUES ('msg_cfd22453cd164e57b4b941e8', 'b5767c59-573d-40f5-94b3-20a5693df691', '', 'claude-opus-5-6', '2026-12-25', 0, 100, 20, 50, 10, 0);
INSERT INTO usage_messages VALUES ('msg_e4fcf9d2a69b4374b9e1cae1', 'b5767c59-573d-40f5-94b3-20a5693df691', '', 'claude-opus-5-6', '2026-12-25', 0, 100, 20, 50, 10, 0);
CREATE TABLE usage_sums (
        session_id TEXT,  -- The sums outlast it: see `pruning.fold_usage`.
        agent_id TEXT, model TEXT, day TEXT, long INT, messages INT,
        input INT, output INT, cache_read INT, cache_write INT, cache_write_1h INT,
        PRIMARY KEY (session_id, agent_id, model, day, long)
    ) WITHOUT ROWID;
INSERT INTO usage_sums VALUES ('b5767c59-573d-40f5-94b3-20a5693df691', '', 'claude-opus-5-6', '2026-12-25', 0, 3, 300, 60, 150, 30, 0);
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
