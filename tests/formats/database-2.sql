-- Written by `python -m tests.formats.renew database`.
PRAGMA user_version = 2;
CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        prompt TEXT NOT NULL
    );
INSERT INTO sessions VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', 'Add a note. STEPS: [{"tool": "Bash", "input": {"command": "touch note"}}]');
INSERT INTO sessions VALUES ('1a4b2ba7-d6e2-4621-9c7e-41ba6dacbb47', '');
CREATE TABLE session_records (
        id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL
    );
INSERT INTO session_records VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', CAST('{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","name":"landed","state":{"request_prefix":"c2256a10","phase":"archived","phase_at":1798356984111,"status_at":1798356984111,"claude_session_id":"da674691-a745-48a7-a4f8-0bbcd13dfe57","has_sidecar":true,"prompted":true,"prompt_id":"5aa20b47-0006-4dd8-8355-2d0654c9290e","ended_calls":["toolu_8cb7ed54540f4939bee269d0"],"request_count":1,"request_closed_at":1798356982892,"hook_at":1798356983937,"view":"idle","view_at":1798356983168,"progress_at":1798356983937},"created_at":1798356982049,"updated_at":1798356984111,"workspace":{"repo_path":"/nonexistent/repo","base_branch":"main","base_commit":"de9c9b94475c0c5ce66f7eb13c42d7e0aad7eaa6","branch":"shepherd/landed","path":"/nonexistent/state/workspaces/add-a-note-steps-728515c2","included":[],"borrowed_objects":[],"branch_at":null,"forked_at":null,"landed":{"work":"0c8f4267b3df2ce4c52108495a2dd9295332ad7a","commit":"0046a48789eb76b38f59814882b42ec7a8bdda41"}},"permission_mode":"manual","needs":{"cpu_mhz":null,"memory_mb":null,"constraints":[]},"link_key_hash":"d03ffc68450b46dff8ca16c0f388417dd074940fbaa2e45e73cbf8336a5a96ac","run":1,"spooled":11,"event_count":9,"events_by_minute":{"29972616":9},"claude_config_dir":"/nonexistent/home/.claude","snapshot":{"commit":"0c8f4267b3df2ce4c52108495a2dd9295332ad7a","head":"de9c9b94475c0c5ce66f7eb13c42d7e0aad7eaa6","head_branch":"shepherd/landed","index_tree":"87565bb089745a43d973d4b68578e4626c0bd91c","tree":"da32f76f4247ab3886ca165304ffe9cadbbaced6","complete":true},"archived_at":1798356984111,"task_id":"e6c0f8a4-1608-4329-a060-7e89478e101e","changed_files":0,"conversations":["da674691-a745-48a7-a4f8-0bbcd13dfe57"],"cost_usd":0.00258,"priced_cost_usd":0.00258,"context_tokens":160,"context_size":1000000}' AS BLOB));
INSERT INTO session_records VALUES ('1a4b2ba7-d6e2-4621-9c7e-41ba6dacbb47', CAST('{"id":"1a4b2ba7-d6e2-4621-9c7e-41ba6dacbb47","name":"asking","state":{"request_prefix":"1a4b2ba7","phase":"working","phase_at":1798356984312,"status_at":1798356984312,"source":"hook","claude_session_id":"conversation","prompted":true,"requests":[{"id":"1a4b2ba7-1","kind":"permission","origin":"hook","created_at":1798356984312,"summary":"Bash: ls","tool_name":"Bash","digest":"ed8254de0f58ec1d3a95bc910f984e0c","likeness":"ed8254de0f58ec1d3a95bc910f984e0c","needle":"╌ls╌"}],"request_count":1,"hook_at":1798356984312,"progress_at":1798356984312},"created_at":1798356984211,"updated_at":1798356984312,"token_hash":"57c64cdb1adb6edc8df3f19a58ff1069396e63d3f8b6246b769fc2e972b632e4","run":1,"on_host":true,"event_count":1,"events_by_minute":{"29972616":1},"conversations":["conversation"]}' AS BLOB));
CREATE TABLE events (
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        seq INTEGER NOT NULL,
        listed BLOB NOT NULL,
        whole_payload BLOB,  -- Only where the listed one is cut.
        UNIQUE (session_id, seq)
    );
INSERT INTO events VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', 1, CAST('{"seq":1,"event":"SessionStart","sessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","receivedAt":1798356982520,"source":"startup","payload":{"session_id":"da674691-a745-48a7-a4f8-0bbcd13dfe57","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-728515c2/da674691-a745-48a7-a4f8-0bbcd13dfe57.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-728515c2","hook_event_name":"SessionStart","source":"startup","model":"claude-opus-5-6"}
}' AS BLOB), NULL);
INSERT INTO events VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', 2, CAST('{"seq":2,"event":"UserPromptSubmit","sessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","receivedAt":1798356982662,"summary":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","payload":{"session_id":"da674691-a745-48a7-a4f8-0bbcd13dfe57","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-728515c2/da674691-a745-48a7-a4f8-0bbcd13dfe57.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-728515c2","prompt_id":"cfe03f77-2c08-4318-b464-e143dc703aec","permission_mode":"default","hook_event_name":"UserPromptSubmit","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', 3, CAST('{"seq":3,"event":"PreToolUse","sessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","receivedAt":1798356982772,"toolName":"Bash","toolUseId":"toolu_8cb7ed54540f4939bee269d0","summary":"Bash: touch note","payload":{"session_id":"da674691-a745-48a7-a4f8-0bbcd13dfe57","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-728515c2/da674691-a745-48a7-a4f8-0bbcd13dfe57.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-728515c2","prompt_id":"cfe03f77-2c08-4318-b464-e143dc703aec","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"touch note"},"tool_use_id":"toolu_8cb7ed54540f4939bee269d0"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', 4, CAST('{"seq":4,"event":"PermissionRequest","sessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","receivedAt":1798356982815,"toolName":"Bash","summary":"Bash: touch note","payload":{"session_id":"da674691-a745-48a7-a4f8-0bbcd13dfe57","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-728515c2/da674691-a745-48a7-a4f8-0bbcd13dfe57.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-728515c2","prompt_id":"cfe03f77-2c08-4318-b464-e143dc703aec","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"touch note"},"permission_suggestions":[{"type":"addDirectories","directories":["/nonexistent/state/workspaces/add-a-note-steps-728515c2"],"destination":"session"},{"type":"setMode","mode":"acceptEdits","destination":"session"}]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', 5, CAST('{"seq":5,"event":"PostToolUse","sessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","receivedAt":1798356982994,"toolName":"Bash","toolUseId":"toolu_8cb7ed54540f4939bee269d0","status":"ok","summary":"Bash: touch note","durationMs":69,"payload":{"session_id":"da674691-a745-48a7-a4f8-0bbcd13dfe57","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-728515c2/da674691-a745-48a7-a4f8-0bbcd13dfe57.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-728515c2","prompt_id":"cfe03f77-2c08-4318-b464-e143dc703aec","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PostToolUse","tool_name":"Bash","tool_input":{"command":"touch note"},"tool_response":{"stdout":"","stderr":"","interrupted":false,"isImage":false,"noOutputExpected":true},"tool_use_id":"toolu_8cb7ed54540f4939bee269d0","duration_ms":69}}' AS BLOB), NULL);
INSERT INTO events VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', 6, CAST('{"seq":6,"event":"Stop","sessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","receivedAt":1798356983047,"summary":"done","payload":{"session_id":"da674691-a745-48a7-a4f8-0bbcd13dfe57","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-728515c2/da674691-a745-48a7-a4f8-0bbcd13dfe57.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-728515c2","prompt_id":"cfe03f77-2c08-4318-b464-e143dc703aec","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"Stop","stop_hook_active":false,"last_assistant_message":"done","background_tasks":[],"session_crons":[]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', 7, CAST('{"seq":7,"event":"UserPromptSubmit","sessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","receivedAt":1798356983383,"summary":"Thanks","payload":{"session_id":"da674691-a745-48a7-a4f8-0bbcd13dfe57","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-728515c2/da674691-a745-48a7-a4f8-0bbcd13dfe57.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-728515c2","prompt_id":"5aa20b47-0006-4dd8-8355-2d0654c9290e","permission_mode":"default","hook_event_name":"UserPromptSubmit","prompt":"Thanks"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', 8, CAST('{"seq":8,"event":"Stop","sessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","receivedAt":1798356983445,"summary":"done","payload":{"session_id":"da674691-a745-48a7-a4f8-0bbcd13dfe57","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-728515c2/da674691-a745-48a7-a4f8-0bbcd13dfe57.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-728515c2","prompt_id":"5aa20b47-0006-4dd8-8355-2d0654c9290e","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"Stop","stop_hook_active":false,"last_assistant_message":"done","background_tasks":[],"session_crons":[]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', 9, CAST('{"seq":9,"event":"SessionEnd","sessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","receivedAt":1798356983937,"reason":"other","payload":{"session_id":"da674691-a745-48a7-a4f8-0bbcd13dfe57","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-728515c2/da674691-a745-48a7-a4f8-0bbcd13dfe57.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-728515c2","prompt_id":"5aa20b47-0006-4dd8-8355-2d0654c9290e","hook_event_name":"SessionEnd","reason":"other"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('1a4b2ba7-d6e2-4621-9c7e-41ba6dacbb47', 1, CAST('{"seq":1,"event":"PermissionRequest","sessionId":"conversation","receivedAt":1798356984312,"toolName":"Bash","summary":"Bash: ls","payload":{"session_id":"conversation","hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"ls"}}}' AS BLOB), NULL);
CREATE TABLE requests (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        input BLOB  -- NULL once the request has closed.
    );
INSERT INTO requests VALUES ('c2256a10-1', '728515c2-5dfd-4d6c-9562-2aebd50f9a98', NULL);
INSERT INTO requests VALUES ('1a4b2ba7-1', '1a4b2ba7-d6e2-4621-9c7e-41ba6dacbb47', CAST('{"command":"ls"}' AS BLOB));
CREATE TABLE messages (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        state TEXT NOT NULL,
        record BLOB NOT NULL
    );
INSERT INTO messages VALUES ('2c48d655-d03d-49c2-9550-9b798e514824', '728515c2-5dfd-4d6c-9562-2aebd50f9a98', 'delivered', CAST('{"id":"2c48d655-d03d-49c2-9550-9b798e514824","session_id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","text":"Thanks","created_at":1798356983257,"images":[],"from_user":true,"state":"delivered","note":null,"typed_in_run":1,"transcript_offset":168526}' AS BLOB));
CREATE INDEX messages_by_session ON messages (session_id, state);
CREATE TABLE frames (
        seq INTEGER PRIMARY KEY,
        frame BLOB NOT NULL
    );
INSERT INTO frames VALUES (1, CAST('{"seq":1,"event":"backlog:update","data":{"tasks":[{"id":"e6c0f8a4-1608-4329-a060-7e89478e101e","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"running","note":null,"sessionId":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","after":[],"priority":0,"position":1,"paused":false,"createdAt":1798356982022,"updatedAt":1798356982022}],"status":{"paused":false,"hold":null,"running":1,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (2, CAST('{"seq":2,"event":"session:new","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","name":"add-a-note-steps","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","external":false,"repoPath":"/nonexistent/repo","baseBranch":"main","branch":"shepherd/add-a-note-steps","worktreePath":"/nonexistent/state/workspaces/add-a-note-steps-728515c2","model":null,"effort":null,"permissionMode":"manual","sandboxProfile":"trusted","host":"local","node":null,"leftBehind":[],"claudeSessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","status":"running","reason":"starting","statusSource":"poll","statusSince":1798356982069,"statusNote":null,"activity":null,"openRequests":0,"liveSubagents":0,"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":"e6c0f8a4-1608-4329-a060-7e89478e101e","budgetUsd":null,"costUsd":null,"contextPct":null,"exitCode":null,"snapshot":null,"seen":null,"changedFiles":null,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798356982049,"updatedAt":1798356982088,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (4, CAST('728515c2-5dfd-4d6c-9562-2aebd50f9a98 1
{"seq":4,"event":"session:activity","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","status":"running","reason":"starting","statusSince":1798356982069,"updatedAt":1798356982524,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (6, CAST('728515c2-5dfd-4d6c-9562-2aebd50f9a98 2
{"seq":6,"event":"session:status","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","status":"running","reason":"working","statusSince":1798356982662,"updatedAt":1798356982662,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (8, CAST('728515c2-5dfd-4d6c-9562-2aebd50f9a98 3
{"seq":8,"event":"session:activity","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","status":"running","reason":"working","statusSince":1798356982662,"updatedAt":1798356982774,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (11, CAST('728515c2-5dfd-4d6c-9562-2aebd50f9a98 4
{"seq":10,"event":"request:new","data":{"id":"c2256a10-1","sessionId":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","kind":"permission","toolName":"Bash","input":{"command":"touch note"},"asDialog":false,"agentId":null,"summary":"Bash: touch note","createdAt":1798356982815}}
{"seq":11,"event":"session:status","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","status":"blocked","reason":"permission","statusSince":1798356982815,"updatedAt":1798356982820,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","openRequests":1,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (13, CAST('{"seq":12,"event":"request:closed","data":{"id":"c2256a10-1","sessionId":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","outcome":"answered"}}
{"seq":13,"event":"session:status","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","status":"running","reason":"working","statusSince":1798356982892,"updatedAt":1798356982896,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (14, CAST('{"seq":14,"event":"session:usage","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","costUsd":0.00086,"contextPct":0.0}}' AS BLOB));
INSERT INTO frames VALUES (16, CAST('728515c2-5dfd-4d6c-9562-2aebd50f9a98 5
{"seq":16,"event":"session:activity","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","status":"running","reason":"working","statusSince":1798356982892,"updatedAt":1798356982994,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (18, CAST('728515c2-5dfd-4d6c-9562-2aebd50f9a98 6
{"seq":18,"event":"session:status","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","status":"done","reason":"finished","statusSince":1798356983047,"updatedAt":1798356983048,"statusSource":"hook","statusNote":null,"activity":"done","claudeSessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (19, CAST('{"seq":19,"event":"session:snapshot","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","snapshot":"0c8f4267b3df2ce4c52108495a2dd9295332ad7a"}}' AS BLOB));
INSERT INTO frames VALUES (20, CAST('{"seq":20,"event":"session:changes","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","changedFiles":1,"collidesIn":[]}}' AS BLOB));
INSERT INTO frames VALUES (21, CAST('{"seq":21,"event":"backlog:update","data":{"tasks":[{"id":"e6c0f8a4-1608-4329-a060-7e89478e101e","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"done","note":null,"sessionId":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","after":[],"priority":0,"position":1,"paused":false,"createdAt":1798356982022,"updatedAt":1798356983187}],"status":{"paused":false,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (22, CAST('{"seq":22,"event":"session:updated","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","name":"landed","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","external":false,"repoPath":"/nonexistent/repo","baseBranch":"main","branch":"shepherd/landed","worktreePath":"/nonexistent/state/workspaces/add-a-note-steps-728515c2","model":null,"effort":null,"permissionMode":"manual","sandboxProfile":"trusted","host":"local","node":null,"leftBehind":[],"claudeSessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","status":"done","reason":"finished","statusSource":"hook","statusSince":1798356983047,"statusNote":null,"activity":"done","openRequests":0,"liveSubagents":0,"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":"e6c0f8a4-1608-4329-a060-7e89478e101e","budgetUsd":null,"costUsd":0.00086,"contextPct":0.0,"exitCode":null,"snapshot":"0c8f4267b3df2ce4c52108495a2dd9295332ad7a","seen":null,"changedFiles":1,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798356982049,"updatedAt":1798356983248,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (23, CAST('{"seq":23,"event":"session:message","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","messageId":"2c48d655-d03d-49c2-9550-9b798e514824","state":"queued","note":null,"queuedMessages":1}}' AS BLOB));
INSERT INTO frames VALUES (24, CAST('{"seq":24,"event":"session:message","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","messageId":"2c48d655-d03d-49c2-9550-9b798e514824","state":"queued","note":null,"queuedMessages":1}}' AS BLOB));
INSERT INTO frames VALUES (27, CAST('728515c2-5dfd-4d6c-9562-2aebd50f9a98 7
{"seq":26,"event":"session:status","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","status":"running","reason":"working","statusSince":1798356983383,"updatedAt":1798356983384,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","openRequests":0,"liveSubagents":0,"exitCode":null}}
{"seq":27,"event":"session:message","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","messageId":"2c48d655-d03d-49c2-9550-9b798e514824","state":"delivered","note":null,"queuedMessages":0}}' AS BLOB));
INSERT INTO frames VALUES (28, CAST('{"seq":28,"event":"backlog:update","data":{"tasks":[],"status":{"paused":false,"hold":null,"running":1,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (30, CAST('728515c2-5dfd-4d6c-9562-2aebd50f9a98 8
{"seq":30,"event":"session:status","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","status":"done","reason":"finished","statusSince":1798356983445,"updatedAt":1798356983446,"statusSource":"hook","statusNote":null,"activity":"done","claudeSessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (31, CAST('{"seq":31,"event":"backlog:update","data":{"tasks":[],"status":{"paused":false,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (32, CAST('{"seq":32,"event":"session:snapshot","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","snapshot":"0c8f4267b3df2ce4c52108495a2dd9295332ad7a"}}' AS BLOB));
INSERT INTO frames VALUES (33, CAST('{"seq":33,"event":"landing:update","data":{"id":"1808ab57-6bdd-4bdf-8d31-240162bfab1d","sessionId":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","state":"queued","repoPath":"/nonexistent/repo","baseBranch":"main","head":"0c8f4267b3df2ce4c52108495a2dd9295332ad7a","method":"squash","round":0,"withAgent":false,"note":null,"files":[],"commit":null,"createdAt":1798356983567,"updatedAt":1798356983567}}' AS BLOB));
INSERT INTO frames VALUES (34, CAST('{"seq":34,"event":"landing:update","data":{"id":"1808ab57-6bdd-4bdf-8d31-240162bfab1d","sessionId":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","state":"testing","repoPath":"/nonexistent/repo","baseBranch":"main","head":"0c8f4267b3df2ce4c52108495a2dd9295332ad7a","method":"squash","round":0,"withAgent":false,"note":null,"files":[],"commit":null,"createdAt":1798356983567,"updatedAt":1798356983592}}' AS BLOB));
INSERT INTO frames VALUES (35, CAST('{"seq":35,"event":"landing:update","data":{"id":"1808ab57-6bdd-4bdf-8d31-240162bfab1d","sessionId":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","state":"testing","repoPath":"/nonexistent/repo","baseBranch":"main","head":"0c8f4267b3df2ce4c52108495a2dd9295332ad7a","method":"squash","round":0,"withAgent":false,"note":"The repo has no `test` command, so nothing was tested.","files":[],"commit":null,"createdAt":1798356983567,"updatedAt":1798356983670}}' AS BLOB));
INSERT INTO frames VALUES (36, CAST('{"seq":36,"event":"landing:update","data":{"id":"1808ab57-6bdd-4bdf-8d31-240162bfab1d","sessionId":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","state":"landed","repoPath":"/nonexistent/repo","baseBranch":"main","head":"0c8f4267b3df2ce4c52108495a2dd9295332ad7a","method":"squash","round":0,"withAgent":false,"note":"The repo has no `test` command, so nothing was tested.","files":[],"commit":"0046a48789eb76b38f59814882b42ec7a8bdda41","createdAt":1798356983567,"updatedAt":1798356983759}}' AS BLOB));
INSERT INTO frames VALUES (37, CAST('{"seq":37,"event":"session:changes","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","changedFiles":0,"collidesIn":[]}}' AS BLOB));
INSERT INTO frames VALUES (38, CAST('{"seq":38,"event":"session:usage","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","costUsd":0.00258,"contextPct":0.0}}' AS BLOB));
INSERT INTO frames VALUES (39, CAST('728515c2-5dfd-4d6c-9562-2aebd50f9a98 9' AS BLOB));
INSERT INTO frames VALUES (40, CAST('{"seq":40,"event":"session:usage","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","costUsd":0.00258,"contextPct":0.0}}' AS BLOB));
INSERT INTO frames VALUES (42, CAST('{"seq":41,"event":"session:status","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","status":"archived","reason":"archived","statusSince":1798356984111,"updatedAt":1798356984111,"statusSource":"poll","statusNote":null,"activity":null,"claudeSessionId":"da674691-a745-48a7-a4f8-0bbcd13dfe57","openRequests":0,"liveSubagents":0,"exitCode":null}}
{"seq":42,"event":"session:archived","data":{"id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98"}}' AS BLOB));
INSERT INTO frames VALUES (43, CAST('{"seq":43,"event":"backlog:update","data":{"tasks":[],"status":{"paused":true,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (44, CAST('{"seq":44,"event":"backlog:update","data":{"tasks":[{"id":"6b541ecd-972b-4c0a-b3c5-a422bca435ba","title":"Still to do","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"waiting","note":null,"sessionId":null,"after":[],"priority":0,"position":2,"paused":false,"createdAt":1798356984207,"updatedAt":1798356984207}],"status":{"paused":true,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (45, CAST('{"seq":45,"event":"session:new","data":{"id":"1a4b2ba7-d6e2-4621-9c7e-41ba6dacbb47","name":"asking","prompt":"","external":true,"repoPath":null,"baseBranch":null,"branch":null,"worktreePath":null,"model":null,"effort":null,"permissionMode":null,"sandboxProfile":"trusted","host":"local","node":null,"leftBehind":[],"claudeSessionId":null,"status":"idle","reason":"ready","statusSource":"poll","statusSince":1798356984211,"statusNote":null,"activity":null,"openRequests":0,"liveSubagents":0,"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":null,"budgetUsd":null,"costUsd":null,"contextPct":null,"exitCode":null,"snapshot":null,"seen":null,"changedFiles":null,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798356984211,"updatedAt":1798356984211,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (48, CAST('1a4b2ba7-d6e2-4621-9c7e-41ba6dacbb47 1
{"seq":47,"event":"request:new","data":{"id":"1a4b2ba7-1","sessionId":"1a4b2ba7-d6e2-4621-9c7e-41ba6dacbb47","kind":"permission","toolName":"Bash","input":{"command":"ls"},"asDialog":false,"agentId":null,"summary":"Bash: ls","createdAt":1798356984312}}
{"seq":48,"event":"session:status","data":{"id":"1a4b2ba7-d6e2-4621-9c7e-41ba6dacbb47","status":"blocked","reason":"permission","statusSince":1798356984312,"updatedAt":1798356984312,"statusSource":"hook","statusNote":null,"activity":"Bash: ls","claudeSessionId":"conversation","openRequests":1,"liveSubagents":0,"exitCode":null}}' AS BLOB));
CREATE TABLE repo_configs (
        repo_path TEXT PRIMARY KEY,
        config BLOB NOT NULL
    );
INSERT INTO repo_configs VALUES ('/nonexistent/repo', CAST('{"max_agents":2}' AS BLOB));
CREATE TABLE devices (
        id TEXT PRIMARY KEY,
        record BLOB NOT NULL
    );
INSERT INTO devices VALUES ('6677edee-538e-41e1-adb0-482f49a9b572', CAST('{"id":"6677edee-538e-41e1-adb0-482f49a9b572","name":"A browser","token_hash":"f82eecb5beca2d2bae7a63ab3a281eb893e1584350d17bfaf68da89535dbb6dc","key_hash":null,"created_at":1798356984325,"last_seen_at":1798356984325}' AS BLOB));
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
INSERT INTO tasks VALUES ('e6c0f8a4-1608-4329-a060-7e89478e101e', CAST('{"id":"e6c0f8a4-1608-4329-a060-7e89478e101e","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repo_path":"/nonexistent/repo","base_branch":"main","session_fields":{"permission_mode":"manual"},"position":1,"created_at":1798356982022,"updated_at":1798356983187,"after":[],"priority":0,"paused":false,"repo_limit":2,"state":"done","note":null,"session_id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","started_on":"local","work":"6c7246569f012ba3b564dec37a3b6295251dd55d"}' AS BLOB), 'Add a note. STEPS: [{"tool": "Bash", "input": {"command": "touch note"}}]');
INSERT INTO tasks VALUES ('6b541ecd-972b-4c0a-b3c5-a422bca435ba', CAST('{"id":"6b541ecd-972b-4c0a-b3c5-a422bca435ba","title":"Still to do","repo_path":"/nonexistent/repo","base_branch":"main","session_fields":{},"position":2,"created_at":1798356984207,"updated_at":1798356984207,"after":[],"priority":0,"paused":false,"repo_limit":2,"state":"waiting","note":null,"session_id":null,"started_on":"local","work":null}' AS BLOB), 'Still to do');
CREATE TABLE landings (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL,
        output TEXT NOT NULL
    );
INSERT INTO landings VALUES ('1808ab57-6bdd-4bdf-8d31-240162bfab1d', '728515c2-5dfd-4d6c-9562-2aebd50f9a98', CAST('{"id":"1808ab57-6bdd-4bdf-8d31-240162bfab1d","session_id":"728515c2-5dfd-4d6c-9562-2aebd50f9a98","repo_path":"/nonexistent/repo","base_branch":"main","head":"0c8f4267b3df2ce4c52108495a2dd9295332ad7a","method":"squash","created_at":1798356983567,"updated_at":1798356983759,"message":null,"may_go_back":true,"state":"landed","round":0,"told_in":null,"told_at":0,"users_to_mend":false,"asks":null,"note":"The repo has no `test` command, so nothing was tested.","files":[],"onto":"de9c9b94475c0c5ce66f7eb13c42d7e0aad7eaa6","commit":"0046a48789eb76b38f59814882b42ec7a8bdda41","passed":true,"pushed":false}' AS BLOB), '');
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
INSERT INTO usage_files VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', 'projects/-nonexistent-state-workspaces-add-a-note-steps-728515c2/da674691-a745-48a7-a4f8-0bbcd13dfe57.jsonl', 174856);
CREATE TABLE usage_messages (
        id TEXT PRIMARY KEY, session_id TEXT, agent_id TEXT, model TEXT, day TEXT, long INT,
        input INT, output INT, cache_read INT, cache_write INT, cache_write_1h INT
    ) WITHOUT ROWID;
INSERT INTO usage_messages VALUES ('msg_42d8de88d2b34979ab595a42', '728515c2-5dfd-4d6c-9562-2aebd50f9a98', '', 'claude-opus-5-6', '2026-12-27', 0, 100, 20, 50, 10, 0);
INSERT INTO usage_messages VALUES ('msg_b9c0e7160c854230bee68d9c', '728515c2-5dfd-4d6c-9562-2aebd50f9a98', '', 'claude-opus-5-6', '2026-12-27', 0, 100, 20, 50, 10, 0);
INSERT INTO usage_messages VALUES ('msg_d4a454e257bc49389c955af8', '728515c2-5dfd-4d6c-9562-2aebd50f9a98', '', 'claude-opus-5-6', '2026-12-27', 0, 100, 20, 50, 10, 0);
CREATE TABLE usage_sums (
        session_id TEXT,  -- The sums outlast it: see `pruning.fold_usage`.
        agent_id TEXT, model TEXT, day TEXT, long INT, messages INT,
        input INT, output INT, cache_read INT, cache_write INT, cache_write_1h INT,
        PRIMARY KEY (session_id, agent_id, model, day, long)
    ) WITHOUT ROWID;
INSERT INTO usage_sums VALUES ('728515c2-5dfd-4d6c-9562-2aebd50f9a98', '', 'claude-opus-5-6', '2026-12-27', 0, 3, 300, 60, 150, 30, 0);
CREATE INDEX usage_sums_by_day ON usage_sums (day);
CREATE TABLE consents (
        repo_path TEXT NOT NULL,
        asks BLOB NOT NULL,
        PRIMARY KEY (repo_path, asks)
    );
CREATE TABLE idempotency_keys (
        key_hash TEXT PRIMARY KEY,
        received_at INTEGER NOT NULL,
        record BLOB NOT NULL
    );
INSERT INTO idempotency_keys VALUES ('7532ce3cedc4a81cce44ace8e915b96b5f425f97f16ead7482e317c4956c1fc5', 1798356984152, CAST('{"key_hash":"7532ce3cedc4a81cce44ace8e915b96b5f425f97f16ead7482e317c4956c1fc5","fingerprint":"4de154da4419c47171554c9686f5a15c57228ef18a5a366bb9bb9c75fd89dae9","received_at":1798356984152,"created_ids":["6b541ecd-972b-4c0a-b3c5-a422bca435ba"],"answer":{"status":201,"json":"{\"id\":\"6b541ecd-972b-4c0a-b3c5-a422bca435ba\",\"title\":\"Still to do\",\"repoPath\":\"/nonexistent/repo\",\"baseBranch\":\"main\",\"sandboxProfile\":null,\"state\":\"waiting\",\"note\":null,\"sessionId\":null,\"after\":[],\"priority\":0,\"position\":2.0,\"paused\":false,\"createdAt\":1798356984207,\"updatedAt\":1798356984207}"}}' AS BLOB));
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (received_at);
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
