-- Written by `python -m tests.formats.renew database`.
PRAGMA user_version = 3;
CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        prompt TEXT NOT NULL
    );
INSERT INTO sessions VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', 'Add a note. STEPS: [{"tool": "Bash", "input": {"command": "touch note"}}]');
INSERT INTO sessions VALUES ('325829b2-87bf-4727-8cfb-1502ab891984', '');
CREATE TABLE session_records (
        id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL
    );
INSERT INTO session_records VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', CAST('{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","name":"landed","state":{"request_prefix":"fd48772c","phase":"archived","phase_at":1798379839508,"status_at":1798379839508,"claude_session_id":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","has_sidecar":true,"prompted":true,"prompt_id":"0d819ef1-92b2-4c4e-a9d1-1147e2317b64","ended_calls":["toolu_eca72bad11d6412982487d1c"],"request_count":1,"request_closed_at":1798379829687,"hook_at":1798379838648,"view":"idle","view_at":1798379835737,"progress":4010003859,"progress_at":1798379838648},"created_at":1798379818092,"updated_at":1798379839509,"workspace":{"repo_path":"/nonexistent/repo","base_branch":"main","base_commit":"1e83a2ea2ebf8aef35eefe92cae8fa0c0edb13b5","branch":"shepherd/landed","path":"/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1","included":[],"borrowed_objects":[],"moved_objects":{},"repo_is_gone":false,"branch_at":null,"forked_at":null,"landed":{"work":"12a8214618c7148b745b3291dc0171e65994e160","commit":"ed0e33ce89b786a503d53a81b825388fc46f1dcd","branch":null}},"permission_mode":"manual","needs":{"cpu_mhz":null,"memory_mb":null,"constraints":[]},"link_key_hash":"e5ff452fe07c359203401a4b629b05dee07c01045eb55c2856fac3d229f09395","run":1,"spooled":11,"event_count":9,"events_by_minute":{"29972997":9},"claude_config_dir":"/nonexistent/home/.claude","snapshot":{"commit":"12a8214618c7148b745b3291dc0171e65994e160","head":"1e83a2ea2ebf8aef35eefe92cae8fa0c0edb13b5","head_branch":"shepherd/landed","index_tree":"87565bb089745a43d973d4b68578e4626c0bd91c","tree":"da32f76f4247ab3886ca165304ffe9cadbbaced6","complete":true,"in_progress":null,"blocker":null,"stale":false,"original":null,"refs":null,"all_refs":true},"archived_at":1798379839508,"task_id":"4e815aa2-f51c-4a6f-9df2-eb61e5190c54","user_prompt_at":1798379835427,"conversations":["b51464de-45c9-4a4b-99a7-2400ae3ef6d4"],"context_tokens":160,"context_size":1000000,"cost_usd":0.00258,"priced_cost_usd":0.00258,"changed_files":0}' AS BLOB));
INSERT INTO session_records VALUES ('325829b2-87bf-4727-8cfb-1502ab891984', CAST('{"id":"325829b2-87bf-4727-8cfb-1502ab891984","name":"asking","state":{"request_prefix":"325829b2","phase":"working","phase_at":1798379840207,"status_at":1798379840207,"source":"hook","claude_session_id":"conversation","prompted":true,"requests":[{"id":"325829b2-1","kind":"permission","origin":"hook","created_at":1798379840207,"summary":"Bash: ls","tool_name":"Bash","digest":"ed8254de0f58ec1d3a95bc910f984e0c","likeness":"ed8254de0f58ec1d3a95bc910f984e0c","needle":"╌ls╌"}],"request_count":1,"hook_at":1798379840207,"progress_at":1798379840207},"created_at":1798379839796,"updated_at":1798379840207,"token_hash":"c461fcca8894d6d148fe40e3a0c2f6be4b457db006464cde5efefbfec168c718","run":1,"on_host":true,"event_count":1,"events_by_minute":{"29972997":1},"conversations":["conversation"]}' AS BLOB));
CREATE TABLE events (
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        seq INTEGER NOT NULL,
        listed BLOB NOT NULL,
        whole_payload BLOB,  -- Only where the listed one is cut.
        UNIQUE (session_id, seq)
    );
INSERT INTO events VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', 1, CAST('{"seq":1,"event":"SessionStart","sessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","receivedAt":1798379823692,"source":"startup","payload":{"session_id":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-c4a9e4f1/b51464de-45c9-4a4b-99a7-2400ae3ef6d4.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1","hook_event_name":"SessionStart","source":"startup","model":"claude-opus-5-6"}
}' AS BLOB), NULL);
INSERT INTO events VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', 2, CAST('{"seq":2,"event":"UserPromptSubmit","sessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","receivedAt":1798379827257,"summary":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","payload":{"session_id":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-c4a9e4f1/b51464de-45c9-4a4b-99a7-2400ae3ef6d4.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1","prompt_id":"9faa171b-53e9-4316-9c24-76df9b14271e","permission_mode":"default","hook_event_name":"UserPromptSubmit","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', 3, CAST('{"seq":3,"event":"PreToolUse","sessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","receivedAt":1798379828662,"toolName":"Bash","toolUseId":"toolu_eca72bad11d6412982487d1c","summary":"Bash: touch note","payload":{"session_id":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-c4a9e4f1/b51464de-45c9-4a4b-99a7-2400ae3ef6d4.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1","prompt_id":"9faa171b-53e9-4316-9c24-76df9b14271e","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"touch note"},"tool_use_id":"toolu_eca72bad11d6412982487d1c"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', 4, CAST('{"seq":4,"event":"PermissionRequest","sessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","receivedAt":1798379829528,"toolName":"Bash","summary":"Bash: touch note","payload":{"session_id":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-c4a9e4f1/b51464de-45c9-4a4b-99a7-2400ae3ef6d4.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1","prompt_id":"9faa171b-53e9-4316-9c24-76df9b14271e","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"touch note"},"permission_suggestions":[{"type":"addDirectories","directories":["/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1"],"destination":"session"},{"type":"setMode","mode":"acceptEdits","destination":"session"}]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', 5, CAST('{"seq":5,"event":"PostToolUse","sessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","receivedAt":1798379830842,"toolName":"Bash","toolUseId":"toolu_eca72bad11d6412982487d1c","status":"ok","summary":"Bash: touch note","durationMs":688,"payload":{"session_id":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-c4a9e4f1/b51464de-45c9-4a4b-99a7-2400ae3ef6d4.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1","prompt_id":"9faa171b-53e9-4316-9c24-76df9b14271e","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PostToolUse","tool_name":"Bash","tool_input":{"command":"touch note"},"tool_response":{"stdout":"","stderr":"","interrupted":false,"isImage":false,"noOutputExpected":true},"tool_use_id":"toolu_eca72bad11d6412982487d1c","duration_ms":688}}' AS BLOB), NULL);
INSERT INTO events VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', 6, CAST('{"seq":6,"event":"Stop","sessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","receivedAt":1798379831440,"summary":"done","payload":{"session_id":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-c4a9e4f1/b51464de-45c9-4a4b-99a7-2400ae3ef6d4.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1","prompt_id":"9faa171b-53e9-4316-9c24-76df9b14271e","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"Stop","stop_hook_active":false,"last_assistant_message":"done","background_tasks":[],"session_crons":[]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', 7, CAST('{"seq":7,"event":"UserPromptSubmit","sessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","receivedAt":1798379834645,"summary":"Thanks","payload":{"session_id":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-c4a9e4f1/b51464de-45c9-4a4b-99a7-2400ae3ef6d4.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1","prompt_id":"0d819ef1-92b2-4c4e-a9d1-1147e2317b64","permission_mode":"default","hook_event_name":"UserPromptSubmit","prompt":"Thanks"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', 8, CAST('{"seq":8,"event":"Stop","sessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","receivedAt":1798379835401,"summary":"done","payload":{"session_id":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-c4a9e4f1/b51464de-45c9-4a4b-99a7-2400ae3ef6d4.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1","prompt_id":"0d819ef1-92b2-4c4e-a9d1-1147e2317b64","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"Stop","stop_hook_active":false,"last_assistant_message":"done","background_tasks":[],"session_crons":[]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', 9, CAST('{"seq":9,"event":"SessionEnd","sessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","receivedAt":1798379838648,"reason":"other","payload":{"session_id":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-c4a9e4f1/b51464de-45c9-4a4b-99a7-2400ae3ef6d4.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1","prompt_id":"0d819ef1-92b2-4c4e-a9d1-1147e2317b64","hook_event_name":"SessionEnd","reason":"other"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('325829b2-87bf-4727-8cfb-1502ab891984', 1, CAST('{"seq":1,"event":"PermissionRequest","sessionId":"conversation","receivedAt":1798379840207,"toolName":"Bash","summary":"Bash: ls","payload":{"session_id":"conversation","hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"ls"}}}' AS BLOB), NULL);
CREATE TABLE requests (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        input BLOB  -- NULL once the request has closed.
    );
INSERT INTO requests VALUES ('fd48772c-1', 'c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', NULL);
INSERT INTO requests VALUES ('325829b2-1', '325829b2-87bf-4727-8cfb-1502ab891984', CAST('{"command":"ls"}' AS BLOB));
CREATE TABLE messages (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        state TEXT NOT NULL,
        record BLOB NOT NULL
    );
INSERT INTO messages VALUES ('b24ddc3d-8ed1-4b6a-a9b6-88ff20c3f43b', 'c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', 'delivered', CAST('{"id":"b24ddc3d-8ed1-4b6a-a9b6-88ff20c3f43b","session_id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","text":"Thanks","created_at":1798379834025,"images":[],"from_user":true,"state":"delivered","note":null,"typed_in_run":1,"submitted":true,"transcript_offset":168466}' AS BLOB));
CREATE INDEX messages_by_session ON messages (session_id, state);
CREATE TABLE frames (
        seq INTEGER PRIMARY KEY,
        frame BLOB NOT NULL
    );
INSERT INTO frames VALUES (1, CAST('{"seq":1,"event":"backlog:update","data":{"tasks":[{"id":"4e815aa2-f51c-4a6f-9df2-eb61e5190c54","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"running","note":null,"sessionId":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","after":[],"priority":0,"position":1,"paused":false,"changedNothing":false,"createdAt":1798379817923,"updatedAt":1798379817924}],"status":{"paused":false,"hold":null,"running":1,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (2, CAST('{"seq":2,"event":"session:new","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","name":"add-a-note-steps","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","external":false,"repoPath":"/nonexistent/repo","repoIsGone":false,"baseBranch":"main","branch":"shepherd/add-a-note-steps","headBranch":"shepherd/add-a-note-steps","branchNote":null,"worktreePath":"/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1","model":null,"effort":null,"permissionMode":"manual","sandboxProfile":"trusted","host":"local","node":null,"leftBehind":[],"claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","status":"running","reason":"starting","statusSource":"poll","statusSince":1798379818244,"statusNote":null,"activity":null,"openRequests":0,"liveSubagents":0,"backgroundCommands":[],"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":"4e815aa2-f51c-4a6f-9df2-eb61e5190c54","budgetUsd":null,"costUsd":null,"contextPct":null,"exitCode":null,"snapshot":null,"seen":null,"changedFiles":null,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798379818092,"updatedAt":1798379818625,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (4, CAST('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3 1
{"seq":4,"event":"session:activity","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","status":"running","reason":"starting","statusSince":1798379818244,"updatedAt":1798379823699,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","openRequests":0,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (6, CAST('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3 2
{"seq":6,"event":"session:status","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","status":"running","reason":"working","statusSince":1798379827257,"updatedAt":1798379827271,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","openRequests":0,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (8, CAST('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3 3
{"seq":8,"event":"session:activity","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","status":"running","reason":"working","statusSince":1798379827257,"updatedAt":1798379828667,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","openRequests":0,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (9, CAST('{"seq":9,"event":"session:usage","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","costUsd":null,"contextPct":null}}' AS BLOB));
INSERT INTO frames VALUES (10, CAST('{"seq":10,"event":"session:snapshot","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","snapshot":"03a31ad6e91222c3d151465af78b9720aabe30d3","headBranch":"shepherd/add-a-note-steps","branchNote":null}}' AS BLOB));
INSERT INTO frames VALUES (11, CAST('{"seq":11,"event":"session:changes","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","changedFiles":0,"collidesIn":[]}}' AS BLOB));
INSERT INTO frames VALUES (14, CAST('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3 4
{"seq":13,"event":"request:new","data":{"id":"fd48772c-1","sessionId":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","kind":"permission","toolName":"Bash","input":{"command":"touch note"},"asDialog":false,"agentId":null,"summary":"Bash: touch note","createdAt":1798379829528}}
{"seq":14,"event":"session:status","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","status":"blocked","reason":"permission","statusSince":1798379829528,"updatedAt":1798379829541,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","openRequests":1,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (17, CAST('{"seq":15,"event":"request:closed","data":{"id":"fd48772c-1","sessionId":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","outcome":"answered"}}
{"seq":16,"event":"request:answered","data":{"id":"fd48772c-1","sessionId":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","decision":"allowed"}}
{"seq":17,"event":"session:status","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","status":"running","reason":"working","statusSince":1798379829687,"updatedAt":1798379829700,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","openRequests":0,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (18, CAST('{"seq":18,"event":"session:usage","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","costUsd":0.00086,"contextPct":0.0}}' AS BLOB));
INSERT INTO frames VALUES (20, CAST('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3 5
{"seq":20,"event":"session:activity","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","status":"running","reason":"working","statusSince":1798379829687,"updatedAt":1798379830844,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","openRequests":0,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (22, CAST('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3 6
{"seq":22,"event":"session:activity","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","status":"running","reason":"working","statusSince":1798379829687,"updatedAt":1798379831446,"statusSource":"hook","statusNote":null,"activity":"done","claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","openRequests":0,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (23, CAST('{"seq":23,"event":"session:snapshot","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","snapshot":"12a8214618c7148b745b3291dc0171e65994e160","headBranch":"shepherd/add-a-note-steps","branchNote":null}}' AS BLOB));
INSERT INTO frames VALUES (24, CAST('{"seq":24,"event":"session:changes","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","changedFiles":1,"collidesIn":[]}}' AS BLOB));
INSERT INTO frames VALUES (25, CAST('{"seq":25,"event":"session:usage","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","costUsd":0.00172,"contextPct":0.0}}' AS BLOB));
INSERT INTO frames VALUES (26, CAST('{"seq":26,"event":"session:status","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","status":"done","reason":"finished","statusSince":1798379832374,"updatedAt":1798379832514,"statusSource":"hook","statusNote":null,"activity":"done","claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","openRequests":0,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (27, CAST('{"seq":27,"event":"backlog:update","data":{"tasks":[{"id":"4e815aa2-f51c-4a6f-9df2-eb61e5190c54","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"done","note":null,"sessionId":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","after":[],"priority":0,"position":1,"paused":false,"changedNothing":false,"createdAt":1798379817923,"updatedAt":1798379832814}],"status":{"paused":false,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (28, CAST('{"seq":28,"event":"session:usage","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","costUsd":0.00172,"contextPct":0.0}}' AS BLOB));
INSERT INTO frames VALUES (29, CAST('{"seq":29,"event":"session:updated","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","name":"landed","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","external":false,"repoPath":"/nonexistent/repo","repoIsGone":false,"baseBranch":"main","branch":"shepherd/landed","headBranch":"shepherd/landed","branchNote":null,"worktreePath":"/nonexistent/state/workspaces/add-a-note-steps-c4a9e4f1","model":null,"effort":null,"permissionMode":"manual","sandboxProfile":"trusted","host":"local","node":null,"leftBehind":[],"claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","status":"done","reason":"finished","statusSource":"hook","statusSince":1798379832374,"statusNote":null,"activity":"done","openRequests":0,"liveSubagents":0,"backgroundCommands":[],"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":"4e815aa2-f51c-4a6f-9df2-eb61e5190c54","budgetUsd":null,"costUsd":0.00172,"contextPct":0.0,"exitCode":null,"snapshot":"12a8214618c7148b745b3291dc0171e65994e160","seen":null,"changedFiles":1,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798379818092,"updatedAt":1798379833994,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (30, CAST('{"seq":30,"event":"session:message","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","messageId":"b24ddc3d-8ed1-4b6a-a9b6-88ff20c3f43b","state":"queued","note":null,"queuedMessages":1}}' AS BLOB));
INSERT INTO frames VALUES (31, CAST('{"seq":31,"event":"session:message","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","messageId":"b24ddc3d-8ed1-4b6a-a9b6-88ff20c3f43b","state":"queued","note":null,"queuedMessages":1}}' AS BLOB));
INSERT INTO frames VALUES (33, CAST('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3 7
{"seq":33,"event":"session:status","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","status":"running","reason":"working","statusSince":1798379834645,"updatedAt":1798379834646,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","openRequests":0,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (34, CAST('{"seq":34,"event":"backlog:update","data":{"tasks":[],"status":{"paused":false,"hold":null,"running":1,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (36, CAST('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3 8
{"seq":36,"event":"session:activity","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","status":"running","reason":"working","statusSince":1798379834645,"updatedAt":1798379835407,"statusSource":"hook","statusNote":null,"activity":"done","claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","openRequests":0,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (37, CAST('{"seq":37,"event":"session:message","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","messageId":"b24ddc3d-8ed1-4b6a-a9b6-88ff20c3f43b","state":"delivered","note":null,"queuedMessages":0}}' AS BLOB));
INSERT INTO frames VALUES (38, CAST('{"seq":38,"event":"session:status","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","status":"done","reason":"finished","statusSince":1798379835737,"updatedAt":1798379835798,"statusSource":"hook","statusNote":null,"activity":"done","claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","openRequests":0,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (39, CAST('{"seq":39,"event":"backlog:update","data":{"tasks":[],"status":{"paused":false,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (40, CAST('{"seq":40,"event":"session:usage","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","costUsd":0.00258,"contextPct":0.0}}' AS BLOB));
INSERT INTO frames VALUES (41, CAST('{"seq":41,"event":"landing:update","data":{"id":"c6a254d7-17c4-4bfe-ae3f-ab06a43d8684","sessionId":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","state":"queued","repoPath":"/nonexistent/repo","baseBranch":"main","head":"12a8214618c7148b745b3291dc0171e65994e160","method":"squash","round":0,"withAgent":false,"note":null,"files":[],"commit":null,"createdAt":1798379836218,"updatedAt":1798379836218}}' AS BLOB));
INSERT INTO frames VALUES (42, CAST('{"seq":42,"event":"landing:update","data":{"id":"c6a254d7-17c4-4bfe-ae3f-ab06a43d8684","sessionId":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","state":"testing","repoPath":"/nonexistent/repo","baseBranch":"main","head":"12a8214618c7148b745b3291dc0171e65994e160","method":"squash","round":0,"withAgent":false,"note":null,"files":[],"commit":null,"createdAt":1798379836218,"updatedAt":1798379836258}}' AS BLOB));
INSERT INTO frames VALUES (43, CAST('{"seq":43,"event":"landing:update","data":{"id":"c6a254d7-17c4-4bfe-ae3f-ab06a43d8684","sessionId":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","state":"testing","repoPath":"/nonexistent/repo","baseBranch":"main","head":"12a8214618c7148b745b3291dc0171e65994e160","method":"squash","round":0,"withAgent":false,"note":"The repo has no `test` command, so nothing was tested.","files":[],"commit":null,"createdAt":1798379836218,"updatedAt":1798379836534}}' AS BLOB));
INSERT INTO frames VALUES (44, CAST('{"seq":44,"event":"landing:update","data":{"id":"c6a254d7-17c4-4bfe-ae3f-ab06a43d8684","sessionId":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","state":"landed","repoPath":"/nonexistent/repo","baseBranch":"main","head":"12a8214618c7148b745b3291dc0171e65994e160","method":"squash","round":0,"withAgent":false,"note":"The repo has no `test` command, so nothing was tested.","files":[],"commit":"ed0e33ce89b786a503d53a81b825388fc46f1dcd","createdAt":1798379836218,"updatedAt":1798379837819}}' AS BLOB));
INSERT INTO frames VALUES (45, CAST('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3 9' AS BLOB));
INSERT INTO frames VALUES (46, CAST('{"seq":46,"event":"session:changes","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","changedFiles":0,"collidesIn":[]}}' AS BLOB));
INSERT INTO frames VALUES (47, CAST('{"seq":47,"event":"session:usage","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","costUsd":0.00258,"contextPct":0.0}}' AS BLOB));
INSERT INTO frames VALUES (49, CAST('{"seq":48,"event":"session:status","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","status":"archived","reason":"archived","statusSince":1798379839508,"updatedAt":1798379839509,"statusSource":"poll","statusNote":null,"activity":null,"claudeSessionId":"b51464de-45c9-4a4b-99a7-2400ae3ef6d4","openRequests":0,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}
{"seq":49,"event":"session:archived","data":{"id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3"}}' AS BLOB));
INSERT INTO frames VALUES (50, CAST('{"seq":50,"event":"backlog:update","data":{"tasks":[],"status":{"paused":true,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (51, CAST('{"seq":51,"event":"backlog:update","data":{"tasks":[{"id":"c3d47386-aa85-429c-8b1c-f1786ef333f5","title":"Still to do","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"waiting","note":null,"sessionId":null,"after":[],"priority":0,"position":2,"paused":false,"changedNothing":false,"createdAt":1798379839756,"updatedAt":1798379839756}],"status":{"paused":true,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (52, CAST('{"seq":52,"event":"session:new","data":{"id":"325829b2-87bf-4727-8cfb-1502ab891984","name":"asking","prompt":"","external":true,"repoPath":null,"repoIsGone":false,"baseBranch":null,"branch":null,"headBranch":null,"branchNote":null,"worktreePath":null,"model":null,"effort":null,"permissionMode":null,"sandboxProfile":"trusted","host":"local","node":null,"leftBehind":[],"claudeSessionId":null,"status":"idle","reason":"ready","statusSource":"poll","statusSince":1798379839796,"statusNote":null,"activity":null,"openRequests":0,"liveSubagents":0,"backgroundCommands":[],"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":null,"budgetUsd":null,"costUsd":null,"contextPct":null,"exitCode":null,"snapshot":null,"seen":null,"changedFiles":null,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798379839796,"updatedAt":1798379839796,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (55, CAST('325829b2-87bf-4727-8cfb-1502ab891984 1
{"seq":54,"event":"request:new","data":{"id":"325829b2-1","sessionId":"325829b2-87bf-4727-8cfb-1502ab891984","kind":"permission","toolName":"Bash","input":{"command":"ls"},"asDialog":false,"agentId":null,"summary":"Bash: ls","createdAt":1798379840207}}
{"seq":55,"event":"session:status","data":{"id":"325829b2-87bf-4727-8cfb-1502ab891984","status":"blocked","reason":"permission","statusSince":1798379840207,"updatedAt":1798379840207,"statusSource":"hook","statusNote":null,"activity":"Bash: ls","claudeSessionId":"conversation","openRequests":1,"liveSubagents":0,"backgroundCommands":[],"exitCode":null}}' AS BLOB));
CREATE TABLE repo_configs (
        repo_path TEXT PRIMARY KEY,
        config BLOB NOT NULL
    );
INSERT INTO repo_configs VALUES ('/nonexistent/repo', CAST('{"max_agents":2}' AS BLOB));
CREATE TABLE devices (
        id TEXT PRIMARY KEY,
        record BLOB NOT NULL
    );
INSERT INTO devices VALUES ('a84d6275-220e-4bcd-9cd4-b932c163d40b', CAST('{"id":"a84d6275-220e-4bcd-9cd4-b932c163d40b","name":"A browser","token_hash":"5195270a0a9e28cc695748cdb793e93b1a5e97b7b3669b2a285ae31127e838d0","key_hash":null,"created_at":1798379840283,"last_seen_at":1798379840283}' AS BLOB));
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
INSERT INTO tasks VALUES ('4e815aa2-f51c-4a6f-9df2-eb61e5190c54', CAST('{"id":"4e815aa2-f51c-4a6f-9df2-eb61e5190c54","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repo_path":"/nonexistent/repo","base_branch":"main","session_fields":{"permission_mode":"manual"},"position":1,"created_at":1798379817923,"updated_at":1798379832814,"after":[],"priority":0,"paused":false,"repo_limit":2,"state":"done","note":null,"session_id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","started_on":"local","work":"d7dfbf4f5de8987d9c1bd454c7ac37e66c8c3fd2","final_answer":"done","changed_nothing":false,"asked_at":null,"accepted_at":null}' AS BLOB), 'Add a note. STEPS: [{"tool": "Bash", "input": {"command": "touch note"}}]');
INSERT INTO tasks VALUES ('c3d47386-aa85-429c-8b1c-f1786ef333f5', CAST('{"id":"c3d47386-aa85-429c-8b1c-f1786ef333f5","title":"Still to do","repo_path":"/nonexistent/repo","base_branch":"main","session_fields":{},"position":2,"created_at":1798379839756,"updated_at":1798379839756,"after":[],"priority":0,"paused":false,"repo_limit":2,"state":"waiting","note":null,"session_id":null,"started_on":"local","work":null,"final_answer":null,"changed_nothing":false,"asked_at":null,"accepted_at":null}' AS BLOB), 'Still to do');
CREATE TABLE landings (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL,
        output TEXT NOT NULL
    );
INSERT INTO landings VALUES ('c6a254d7-17c4-4bfe-ae3f-ab06a43d8684', 'c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', CAST('{"id":"c6a254d7-17c4-4bfe-ae3f-ab06a43d8684","session_id":"c4a9e4f1-4b5a-44a5-a312-53acbcd947c3","repo_path":"/nonexistent/repo","base_branch":"main","head":"12a8214618c7148b745b3291dc0171e65994e160","method":"squash","created_at":1798379836218,"updated_at":1798379837819,"message":null,"may_go_back":true,"state":"landed","round":0,"told_in":null,"sent_back_at":0,"confirmed_at":1798379836219,"from_branch":null,"needs_approval":false,"repeats_undone":false,"users_to_mend":false,"asks":null,"note":"The repo has no `test` command, so nothing was tested.","files":[],"onto":"1e83a2ea2ebf8aef35eefe92cae8fa0c0edb13b5","commit":"ed0e33ce89b786a503d53a81b825388fc46f1dcd","passed":true,"pushed":false,"landed_at":1798379837819,"rewritten":null,"reverted":null,"undone_at":0}' AS BLOB), '');
CREATE TABLE facts (
        name TEXT PRIMARY KEY,
        value BLOB NOT NULL
    );
INSERT INTO facts VALUES ('request decisions', CAST('{"fd48772c-1":"allowed"}' AS BLOB));
INSERT INTO facts VALUES ('landings checked (''/nonexistent/repo'', ''main'')', CAST('["ed0e33ce89b786a503d53a81b825388fc46f1dcd",1798379837923]' AS BLOB));
INSERT INTO facts VALUES ('backlog paused', CAST('true' AS BLOB));
CREATE TABLE usage_files (
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        name TEXT NOT NULL,
        offset INTEGER NOT NULL,
        PRIMARY KEY (session_id, name)
    );
INSERT INTO usage_files VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', 'projects/-nonexistent-state-workspaces-add-a-note-steps-c4a9e4f1/b51464de-45c9-4a4b-99a7-2400ae3ef6d4.jsonl', 174765);
CREATE TABLE usage_messages (
        id TEXT PRIMARY KEY, session_id TEXT, agent_id TEXT, model TEXT, day TEXT, long INT,
        input INT, output INT, cache_read INT, cache_write INT, cache_write_1h INT
    ) WITHOUT ROWID;
INSERT INTO usage_messages VALUES ('msg_12abad37d26a4b79b931285b', 'c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', '', 'claude-opus-5-6', '2026-12-27', 0, 100, 20, 50, 10, 0);
INSERT INTO usage_messages VALUES ('msg_a6f8c879f5e14f2a8ddc63c0', 'c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', '', 'claude-opus-5-6', '2026-12-27', 0, 100, 20, 50, 10, 0);
INSERT INTO usage_messages VALUES ('msg_c208fc3293dd455aad91b4e2', 'c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', '', 'claude-opus-5-6', '2026-12-27', 0, 100, 20, 50, 10, 0);
CREATE TABLE usage_sums (
        session_id TEXT,  -- The sums outlast it: see `pruning.fold_usage`.
        agent_id TEXT, model TEXT, day TEXT, long INT, messages INT,
        input INT, output INT, cache_read INT, cache_write INT, cache_write_1h INT,
        PRIMARY KEY (session_id, agent_id, model, day, long)
    ) WITHOUT ROWID;
INSERT INTO usage_sums VALUES ('c4a9e4f1-4b5a-44a5-a312-53acbcd947c3', '', 'claude-opus-5-6', '2026-12-27', 0, 3, 300, 60, 150, 30, 0);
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
INSERT INTO idempotency_keys VALUES ('7532ce3cedc4a81cce44ace8e915b96b5f425f97f16ead7482e317c4956c1fc5', 1798379839633, CAST('{"key_hash":"7532ce3cedc4a81cce44ace8e915b96b5f425f97f16ead7482e317c4956c1fc5","fingerprint":"b9960b800aacee378c9d15883e426891741c7c7aab38a196f67f1887d1f88d82","received_at":1798379839633,"created_ids":["c3d47386-aa85-429c-8b1c-f1786ef333f5"],"answer":{"status":201,"json":"{\"id\":\"c3d47386-aa85-429c-8b1c-f1786ef333f5\",\"title\":\"Still to do\",\"repoPath\":\"/nonexistent/repo\",\"baseBranch\":\"main\",\"sandboxProfile\":null,\"state\":\"waiting\",\"note\":null,\"sessionId\":null,\"after\":[],\"priority\":0,\"position\":2.0,\"paused\":false,\"changedNothing\":false,\"createdAt\":1798379839756,\"updatedAt\":1798379839756}"}}' AS BLOB));
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (received_at);
CREATE TABLE pull_requests (session_id TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE issues (key TEXT PRIMARY KEY, record BLOB NOT NULL);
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
