-- Written by `python -m tests.formats.renew database`.
PRAGMA user_version = 1;
CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        prompt TEXT NOT NULL
    );
INSERT INTO sessions VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', 'Add a note. STEPS: [{"tool": "Bash", "input": {"command": "touch note"}}]');
INSERT INTO sessions VALUES ('62f7cd07-b595-4100-8282-08f6a6d4f05b', '');
CREATE TABLE session_records (
        id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL
    );
INSERT INTO session_records VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', CAST('{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","name":"landed","state":{"request_prefix":"50dc625c","phase":"archived","phase_at":1798199800120,"status_at":1798199800120,"claude_session_id":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","has_sidecar":true,"prompted":true,"prompt_id":"2c6a19a0-617d-43d7-9878-176e443a780b","ended_calls":["toolu_666bd1fdee8c4cae8ea414bc"],"request_count":1,"request_closed_at":1798199799190,"hook_at":1798199800023,"view":"idle","view_at":1798199799512,"progress_at":1798199800023},"created_at":1798199798141,"updated_at":1798199800120,"prompt":"","workspace":{"repo_path":"/nonexistent/repo","base_branch":"main","base_commit":"876a56a2a0843d8aaf2ae57ad793fbe1565329d3","branch":"shepherd/landed","path":"/nonexistent/state/workspaces/add-a-note-steps-17f752b3","included":[],"borrowed_objects":[],"branch_at":null,"forked_at":null,"landed":{"work":"e26063da5ae31328d7904212e877fd782e1fe190","commit":"819b42cd29eaffb8654618d38e5f8ef5562ca91c"}},"model":null,"effort":null,"permission_mode":"manual","sandbox_profile":"trusted","allowed_hosts":[],"host":"local","preparing":false,"asks":null,"setup":null,"done_setup":null,"token_hash":null,"link_key_hash":"1769dc41332d94fb3e04a9950b6b5b3fbe6acd7791926db326d567d204c6292d","run":1,"on_host":false,"spooled":11,"event_count":9,"events_by_minute":{"29969996":9},"claude_config_dir":"/nonexistent/home/.claude","hooks_off_because":null,"note":null,"snapshot":{"commit":"e26063da5ae31328d7904212e877fd782e1fe190","head":"876a56a2a0843d8aaf2ae57ad793fbe1565329d3","head_branch":"shepherd/landed","index_tree":"87565bb089745a43d973d4b68578e4626c0bd91c","tree":"da32f76f4247ab3886ca165304ffe9cadbbaced6","complete":true},"archived_at":1798199800120,"build_queue_enabled":false,"queue":{"steps":[],"approved":false,"revision":0},"keep_going":false,"nudges":0,"most_steps_done":0,"tended_stop":0,"limit_retries":0,"task_id":"95093e58-a83d-496b-a01e-62f4a77a3276","auto_land":false,"auto_pr":false,"auto_review":false,"review_plans":false,"review":null,"review_rounds":0,"plan_rounds":0,"pull_request":null,"seen":null,"changed_files":0,"collides_in":[],"shipped_stop":0,"not_shipped_because":null,"conversations":["bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2"],"budget_usd":null,"raised_budget_usd":null,"cost_usd":0.00258,"priced_cost_usd":0.00258,"context_tokens":160,"context_size":1000000,"skipped_lines":0}' AS BLOB));
INSERT INTO session_records VALUES ('62f7cd07-b595-4100-8282-08f6a6d4f05b', CAST('{"id":"62f7cd07-b595-4100-8282-08f6a6d4f05b","name":"asking","state":{"request_prefix":"62f7cd07","phase":"working","phase_at":1798199800208,"status_at":1798199800208,"source":"hook","claude_session_id":"conversation","prompted":true,"requests":[{"id":"62f7cd07-1","kind":"permission","origin":"hook","created_at":1798199800208,"summary":"Bash: ls","tool_name":"Bash","digest":"ed8254de0f58ec1d3a95bc910f984e0c","likeness":"ed8254de0f58ec1d3a95bc910f984e0c","needle":"╌ls╌"}],"request_count":1,"hook_at":1798199800208,"progress_at":1798199800208},"created_at":1798199800175,"updated_at":1798199800208,"prompt":"","workspace":null,"model":null,"effort":null,"permission_mode":null,"sandbox_profile":"trusted","allowed_hosts":[],"host":"local","preparing":false,"asks":null,"setup":null,"done_setup":null,"token_hash":"fcd542e9496a914d2ec8765f153e562adf97604f836abe3752f9bbaa53ae6532","link_key_hash":null,"run":1,"on_host":true,"spooled":0,"event_count":1,"events_by_minute":{"29969996":1},"claude_config_dir":null,"hooks_off_because":null,"note":null,"snapshot":null,"archived_at":null,"build_queue_enabled":false,"queue":{"steps":[],"approved":false,"revision":0},"keep_going":false,"nudges":0,"most_steps_done":0,"tended_stop":0,"limit_retries":0,"task_id":null,"auto_land":false,"auto_pr":false,"auto_review":false,"review_plans":false,"review":null,"review_rounds":0,"plan_rounds":0,"pull_request":null,"seen":null,"changed_files":null,"collides_in":[],"shipped_stop":0,"not_shipped_because":null,"conversations":["conversation"],"budget_usd":null,"raised_budget_usd":null,"cost_usd":null,"priced_cost_usd":0,"context_tokens":null,"context_size":null,"skipped_lines":0}' AS BLOB));
CREATE TABLE events (
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        seq INTEGER NOT NULL,
        listed BLOB NOT NULL,
        whole_payload BLOB,  -- Only where the listed one is cut.
        UNIQUE (session_id, seq)
    );
INSERT INTO events VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', 1, CAST('{"seq":1,"event":"SessionStart","sessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","receivedAt":1798199798703,"source":"startup","payload":{"session_id":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-17f752b3/bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-17f752b3","hook_event_name":"SessionStart","source":"startup","model":"claude-opus-5-6"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', 2, CAST('{"seq":2,"event":"UserPromptSubmit","sessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","receivedAt":1798199798881,"summary":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","payload":{"session_id":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-17f752b3/bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-17f752b3","prompt_id":"7c56beaf-4bec-4ac0-9b10-815c4cd94c42","permission_mode":"default","hook_event_name":"UserPromptSubmit","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', 3, CAST('{"seq":3,"event":"PreToolUse","sessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","receivedAt":1798199799012,"toolName":"Bash","toolUseId":"toolu_666bd1fdee8c4cae8ea414bc","summary":"Bash: touch note","payload":{"session_id":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-17f752b3/bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-17f752b3","prompt_id":"7c56beaf-4bec-4ac0-9b10-815c4cd94c42","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"touch note"},"tool_use_id":"toolu_666bd1fdee8c4cae8ea414bc"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', 4, CAST('{"seq":4,"event":"PermissionRequest","sessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","receivedAt":1798199799042,"toolName":"Bash","summary":"Bash: touch note","payload":{"session_id":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-17f752b3/bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-17f752b3","prompt_id":"7c56beaf-4bec-4ac0-9b10-815c4cd94c42","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"touch note"},"permission_suggestions":[{"type":"addDirectories","directories":["/nonexistent/state/workspaces/add-a-note-steps-17f752b3"],"destination":"session"},{"type":"setMode","mode":"acceptEdits","destination":"session"}]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', 5, CAST('{"seq":5,"event":"PostToolUse","sessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","receivedAt":1798199799260,"toolName":"Bash","toolUseId":"toolu_666bd1fdee8c4cae8ea414bc","status":"ok","durationMs":64,"summary":"Bash: touch note","payload":{"session_id":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-17f752b3/bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-17f752b3","prompt_id":"7c56beaf-4bec-4ac0-9b10-815c4cd94c42","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"PostToolUse","tool_name":"Bash","tool_input":{"command":"touch note"},"tool_response":{"stdout":"","stderr":"","interrupted":false,"isImage":false,"noOutputExpected":true},"tool_use_id":"toolu_666bd1fdee8c4cae8ea414bc","duration_ms":64}}' AS BLOB), NULL);
INSERT INTO events VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', 6, CAST('{"seq":6,"event":"Stop","sessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","receivedAt":1798199799313,"summary":"done","payload":{"session_id":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-17f752b3/bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-17f752b3","prompt_id":"7c56beaf-4bec-4ac0-9b10-815c4cd94c42","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"Stop","stop_hook_active":false,"last_assistant_message":"done","background_tasks":[],"session_crons":[]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', 7, CAST('{"seq":7,"event":"UserPromptSubmit","sessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","receivedAt":1798199799618,"summary":"Thanks","payload":{"session_id":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-17f752b3/bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-17f752b3","prompt_id":"2c6a19a0-617d-43d7-9878-176e443a780b","permission_mode":"default","hook_event_name":"UserPromptSubmit","prompt":"Thanks"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', 8, CAST('{"seq":8,"event":"Stop","sessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","receivedAt":1798199799675,"summary":"done","payload":{"session_id":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-17f752b3/bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-17f752b3","prompt_id":"2c6a19a0-617d-43d7-9878-176e443a780b","permission_mode":"default","effort":{"level":"medium"},"model":"claude-opus-5-6","context_window":{"context_window_size":1000000},"hook_event_name":"Stop","stop_hook_active":false,"last_assistant_message":"done","background_tasks":[],"session_crons":[]}}' AS BLOB), NULL);
INSERT INTO events VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', 9, CAST('{"seq":9,"event":"SessionEnd","sessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","receivedAt":1798199800023,"reason":"other","payload":{"session_id":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","transcript_path":"/nonexistent/home/.claude/projects/-nonexistent-state-workspaces-add-a-note-steps-17f752b3/bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2.jsonl","cwd":"/nonexistent/state/workspaces/add-a-note-steps-17f752b3","prompt_id":"2c6a19a0-617d-43d7-9878-176e443a780b","hook_event_name":"SessionEnd","reason":"other"}}' AS BLOB), NULL);
INSERT INTO events VALUES ('62f7cd07-b595-4100-8282-08f6a6d4f05b', 1, CAST('{"seq":1,"event":"PermissionRequest","sessionId":"conversation","receivedAt":1798199800208,"toolName":"Bash","summary":"Bash: ls","payload":{"session_id":"conversation","hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"ls"}}}' AS BLOB), NULL);
CREATE TABLE requests (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        input BLOB  -- NULL once the request has closed.
    );
INSERT INTO requests VALUES ('50dc625c-1', '17f752b3-58eb-425c-b507-ff62acf95fc3', NULL);
INSERT INTO requests VALUES ('62f7cd07-1', '62f7cd07-b595-4100-8282-08f6a6d4f05b', CAST('{"command":"ls"}' AS BLOB));
CREATE TABLE messages (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        state TEXT NOT NULL,
        record BLOB NOT NULL
    );
INSERT INTO messages VALUES ('e3097b40-ea1f-4106-b9fe-389388a054b1', '17f752b3-58eb-425c-b507-ff62acf95fc3', 'delivered', CAST('{"id":"e3097b40-ea1f-4106-b9fe-389388a054b1","session_id":"17f752b3-58eb-425c-b507-ff62acf95fc3","text":"Thanks","created_at":1798199799511,"images":[],"state":"delivered","note":null,"typed_in_run":1,"transcript_offset":170745}' AS BLOB));
CREATE INDEX messages_by_session ON messages (session_id, state);
CREATE TABLE frames (
        seq INTEGER PRIMARY KEY,
        frame BLOB NOT NULL
    );
INSERT INTO frames VALUES (1, CAST('{"seq":1,"event":"backlog:update","data":{"tasks":[{"id":"95093e58-a83d-496b-a01e-62f4a77a3276","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"running","note":null,"sessionId":"17f752b3-58eb-425c-b507-ff62acf95fc3","after":[],"priority":0,"position":1,"paused":false,"createdAt":1798199798120,"updatedAt":1798199798121}],"status":{"paused":false,"hold":null,"running":1,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (2, CAST('{"seq":2,"event":"session:new","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","name":"add-a-note-steps","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","external":false,"repoPath":"/nonexistent/repo","baseBranch":"main","branch":"shepherd/add-a-note-steps","worktreePath":"/nonexistent/state/workspaces/add-a-note-steps-17f752b3","model":null,"effort":null,"permissionMode":"manual","sandboxProfile":"trusted","host":"local","claudeSessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","status":"running","reason":"starting","statusSource":"poll","statusSince":1798199798159,"statusNote":null,"activity":null,"openRequests":0,"liveSubagents":0,"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":"95093e58-a83d-496b-a01e-62f4a77a3276","budgetUsd":null,"costUsd":null,"contextPct":null,"exitCode":null,"snapshot":null,"seen":null,"changedFiles":null,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798199798141,"updatedAt":1798199798181,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (4, CAST('17f752b3-58eb-425c-b507-ff62acf95fc3 1
{"seq":4,"event":"session:activity","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","status":"running","reason":"starting","statusSince":1798199798159,"updatedAt":1798199798706,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (6, CAST('17f752b3-58eb-425c-b507-ff62acf95fc3 2
{"seq":6,"event":"session:status","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","status":"running","reason":"working","statusSince":1798199798881,"updatedAt":1798199798882,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (7, CAST('{"seq":7,"event":"session:usage","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","costUsd":null,"contextPct":null}}' AS BLOB));
INSERT INTO frames VALUES (9, CAST('17f752b3-58eb-425c-b507-ff62acf95fc3 3
{"seq":9,"event":"session:activity","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","status":"running","reason":"working","statusSince":1798199798881,"updatedAt":1798199799013,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (12, CAST('17f752b3-58eb-425c-b507-ff62acf95fc3 4
{"seq":11,"event":"request:new","data":{"id":"50dc625c-1","sessionId":"17f752b3-58eb-425c-b507-ff62acf95fc3","kind":"permission","toolName":"Bash","input":{"command":"touch note"},"asDialog":false,"agentId":null,"summary":"Bash: touch note","createdAt":1798199799042}}
{"seq":12,"event":"session:status","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","status":"blocked","reason":"permission","statusSince":1798199799042,"updatedAt":1798199799043,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","openRequests":1,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (14, CAST('{"seq":13,"event":"request:closed","data":{"id":"50dc625c-1","sessionId":"17f752b3-58eb-425c-b507-ff62acf95fc3","outcome":"answered"}}
{"seq":14,"event":"session:status","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","status":"running","reason":"working","statusSince":1798199799190,"updatedAt":1798199799191,"statusSource":"hook","statusNote":null,"activity":"Bash: touch note","claudeSessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (16, CAST('17f752b3-58eb-425c-b507-ff62acf95fc3 5
{"seq":16,"event":"session:activity","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","status":"running","reason":"working","statusSince":1798199799190,"updatedAt":1798199799261,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (18, CAST('17f752b3-58eb-425c-b507-ff62acf95fc3 6
{"seq":18,"event":"session:status","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","status":"done","reason":"finished","statusSince":1798199799313,"updatedAt":1798199799318,"statusSource":"hook","statusNote":null,"activity":"done","claudeSessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (19, CAST('{"seq":19,"event":"session:snapshot","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","snapshot":"e26063da5ae31328d7904212e877fd782e1fe190"}}' AS BLOB));
INSERT INTO frames VALUES (20, CAST('{"seq":20,"event":"session:changes","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","changedFiles":1,"collidesIn":[]}}' AS BLOB));
INSERT INTO frames VALUES (21, CAST('{"seq":21,"event":"backlog:update","data":{"tasks":[{"id":"95093e58-a83d-496b-a01e-62f4a77a3276","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"done","note":null,"sessionId":"17f752b3-58eb-425c-b507-ff62acf95fc3","after":[],"priority":0,"position":1,"paused":false,"createdAt":1798199798120,"updatedAt":1798199799394}],"status":{"paused":false,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (22, CAST('{"seq":22,"event":"session:updated","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","name":"landed","prompt":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","external":false,"repoPath":"/nonexistent/repo","baseBranch":"main","branch":"shepherd/landed","worktreePath":"/nonexistent/state/workspaces/add-a-note-steps-17f752b3","model":null,"effort":null,"permissionMode":"manual","sandboxProfile":"trusted","host":"local","claudeSessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","status":"done","reason":"finished","statusSource":"hook","statusSince":1798199799313,"statusNote":null,"activity":"done","openRequests":0,"liveSubagents":0,"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":"95093e58-a83d-496b-a01e-62f4a77a3276","budgetUsd":null,"costUsd":null,"contextPct":null,"exitCode":null,"snapshot":"e26063da5ae31328d7904212e877fd782e1fe190","seen":null,"changedFiles":1,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798199798141,"updatedAt":1798199799505,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (23, CAST('{"seq":23,"event":"session:message","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","messageId":"e3097b40-ea1f-4106-b9fe-389388a054b1","state":"queued","note":null,"queuedMessages":1}}' AS BLOB));
INSERT INTO frames VALUES (24, CAST('{"seq":24,"event":"session:message","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","messageId":"e3097b40-ea1f-4106-b9fe-389388a054b1","state":"queued","note":null,"queuedMessages":1}}' AS BLOB));
INSERT INTO frames VALUES (27, CAST('17f752b3-58eb-425c-b507-ff62acf95fc3 7
{"seq":26,"event":"session:status","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","status":"running","reason":"working","statusSince":1798199799618,"updatedAt":1798199799618,"statusSource":"hook","statusNote":null,"activity":null,"claudeSessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","openRequests":0,"liveSubagents":0,"exitCode":null}}
{"seq":27,"event":"session:message","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","messageId":"e3097b40-ea1f-4106-b9fe-389388a054b1","state":"delivered","note":null,"queuedMessages":0}}' AS BLOB));
INSERT INTO frames VALUES (28, CAST('{"seq":28,"event":"backlog:update","data":{"tasks":[],"status":{"paused":false,"hold":null,"running":1,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (30, CAST('17f752b3-58eb-425c-b507-ff62acf95fc3 8
{"seq":30,"event":"session:status","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","status":"done","reason":"finished","statusSince":1798199799675,"updatedAt":1798199799676,"statusSource":"hook","statusNote":null,"activity":"done","claudeSessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","openRequests":0,"liveSubagents":0,"exitCode":null}}' AS BLOB));
INSERT INTO frames VALUES (31, CAST('{"seq":31,"event":"backlog:update","data":{"tasks":[],"status":{"paused":false,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (32, CAST('{"seq":32,"event":"session:snapshot","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","snapshot":"e26063da5ae31328d7904212e877fd782e1fe190"}}' AS BLOB));
INSERT INTO frames VALUES (33, CAST('{"seq":33,"event":"landing:update","data":{"id":"b7d89e25-8f86-48f5-83a0-74df6df1a110","sessionId":"17f752b3-58eb-425c-b507-ff62acf95fc3","state":"queued","repoPath":"/nonexistent/repo","baseBranch":"main","head":"e26063da5ae31328d7904212e877fd782e1fe190","method":"squash","round":0,"withAgent":false,"note":null,"files":[],"commit":null,"createdAt":1798199799776,"updatedAt":1798199799776}}' AS BLOB));
INSERT INTO frames VALUES (34, CAST('{"seq":34,"event":"landing:update","data":{"id":"b7d89e25-8f86-48f5-83a0-74df6df1a110","sessionId":"17f752b3-58eb-425c-b507-ff62acf95fc3","state":"testing","repoPath":"/nonexistent/repo","baseBranch":"main","head":"e26063da5ae31328d7904212e877fd782e1fe190","method":"squash","round":0,"withAgent":false,"note":null,"files":[],"commit":null,"createdAt":1798199799776,"updatedAt":1798199799789}}' AS BLOB));
INSERT INTO frames VALUES (35, CAST('{"seq":35,"event":"landing:update","data":{"id":"b7d89e25-8f86-48f5-83a0-74df6df1a110","sessionId":"17f752b3-58eb-425c-b507-ff62acf95fc3","state":"testing","repoPath":"/nonexistent/repo","baseBranch":"main","head":"e26063da5ae31328d7904212e877fd782e1fe190","method":"squash","round":0,"withAgent":false,"note":"The repo has no `test` command, so nothing was tested.","files":[],"commit":null,"createdAt":1798199799776,"updatedAt":1798199799836}}' AS BLOB));
INSERT INTO frames VALUES (36, CAST('{"seq":36,"event":"landing:update","data":{"id":"b7d89e25-8f86-48f5-83a0-74df6df1a110","sessionId":"17f752b3-58eb-425c-b507-ff62acf95fc3","state":"landed","repoPath":"/nonexistent/repo","baseBranch":"main","head":"e26063da5ae31328d7904212e877fd782e1fe190","method":"squash","round":0,"withAgent":false,"note":"The repo has no `test` command, so nothing was tested.","files":[],"commit":"819b42cd29eaffb8654618d38e5f8ef5562ca91c","createdAt":1798199799776,"updatedAt":1798199799897}}' AS BLOB));
INSERT INTO frames VALUES (37, CAST('{"seq":37,"event":"session:usage","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","costUsd":0.00258,"contextPct":0.0}}' AS BLOB));
INSERT INTO frames VALUES (38, CAST('{"seq":38,"event":"session:changes","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","changedFiles":0,"collidesIn":[]}}' AS BLOB));
INSERT INTO frames VALUES (39, CAST('17f752b3-58eb-425c-b507-ff62acf95fc3 9' AS BLOB));
INSERT INTO frames VALUES (41, CAST('{"seq":40,"event":"session:status","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3","status":"archived","reason":"archived","statusSince":1798199800120,"updatedAt":1798199800120,"statusSource":"poll","statusNote":null,"activity":null,"claudeSessionId":"bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2","openRequests":0,"liveSubagents":0,"exitCode":null}}
{"seq":41,"event":"session:archived","data":{"id":"17f752b3-58eb-425c-b507-ff62acf95fc3"}}' AS BLOB));
INSERT INTO frames VALUES (42, CAST('{"seq":42,"event":"backlog:update","data":{"tasks":[],"status":{"paused":true,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (43, CAST('{"seq":43,"event":"backlog:update","data":{"tasks":[{"id":"6058b0a8-aa9d-4960-a77a-65edbd8ca18e","title":"Still to do","repoPath":"/nonexistent/repo","baseBranch":"main","sandboxProfile":null,"state":"waiting","note":null,"sessionId":null,"after":[],"priority":0,"position":2,"paused":false,"createdAt":1798199800169,"updatedAt":1798199800169}],"status":{"paused":true,"hold":null,"running":0,"maxAgents":2}}}' AS BLOB));
INSERT INTO frames VALUES (44, CAST('{"seq":44,"event":"session:new","data":{"id":"62f7cd07-b595-4100-8282-08f6a6d4f05b","name":"asking","prompt":"","external":true,"repoPath":null,"baseBranch":null,"branch":null,"worktreePath":null,"model":null,"effort":null,"permissionMode":null,"sandboxProfile":"trusted","host":"local","claudeSessionId":null,"status":"idle","reason":"ready","statusSource":"poll","statusSince":1798199800175,"statusNote":null,"activity":null,"openRequests":0,"liveSubagents":0,"queuedMessages":0,"buildQueueEnabled":false,"keepGoing":false,"queue":null,"taskId":null,"budgetUsd":null,"costUsd":null,"contextPct":null,"exitCode":null,"snapshot":null,"seen":null,"changedFiles":null,"collidesIn":[],"autoLand":false,"autoPr":false,"autoReview":false,"reviewPlans":false,"review":null,"pullRequest":null,"createdAt":1798199800175,"updatedAt":1798199800176,"archivedAt":null}}' AS BLOB));
INSERT INTO frames VALUES (47, CAST('62f7cd07-b595-4100-8282-08f6a6d4f05b 1
{"seq":46,"event":"request:new","data":{"id":"62f7cd07-1","sessionId":"62f7cd07-b595-4100-8282-08f6a6d4f05b","kind":"permission","toolName":"Bash","input":{"command":"ls"},"asDialog":false,"agentId":null,"summary":"Bash: ls","createdAt":1798199800208}}
{"seq":47,"event":"session:status","data":{"id":"62f7cd07-b595-4100-8282-08f6a6d4f05b","status":"blocked","reason":"permission","statusSince":1798199800208,"updatedAt":1798199800208,"statusSource":"hook","statusNote":null,"activity":"Bash: ls","claudeSessionId":"conversation","openRequests":1,"liveSubagents":0,"exitCode":null}}' AS BLOB));
CREATE TABLE repo_configs (
        repo_path TEXT PRIMARY KEY,
        config BLOB NOT NULL
    );
INSERT INTO repo_configs VALUES ('/nonexistent/repo', CAST('{"max_agents":2}' AS BLOB));
CREATE TABLE devices (
        id TEXT PRIMARY KEY,
        record BLOB NOT NULL
    );
INSERT INTO devices VALUES ('34d39cd9-cd1d-44b3-96f3-cd74fc7a025c', CAST('{"id":"34d39cd9-cd1d-44b3-96f3-cd74fc7a025c","name":"A browser","token_hash":"78297b3ebb46e454204f7ba049aa42c45ef64126d19bf76c5a2e3e860933a834","created_at":1798199800218,"last_seen_at":1798199800218}' AS BLOB));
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
INSERT INTO tasks VALUES ('95093e58-a83d-496b-a01e-62f4a77a3276', CAST('{"id":"95093e58-a83d-496b-a01e-62f4a77a3276","title":"Add a note. STEPS: [{\"tool\": \"Bash\", \"input\": {\"command\": \"touch note\"}}]","repo_path":"/nonexistent/repo","base_branch":"main","session_fields":{"permission_mode":"manual"},"position":1,"created_at":1798199798120,"updated_at":1798199799394,"after":[],"priority":0,"paused":false,"repo_limit":2,"state":"done","note":null,"session_id":"17f752b3-58eb-425c-b507-ff62acf95fc3","work":"94ae895ead2fba138c0cd8a1ffb3a1955fa1bc29"}' AS BLOB), 'Add a note. STEPS: [{"tool": "Bash", "input": {"command": "touch note"}}]');
INSERT INTO tasks VALUES ('6058b0a8-aa9d-4960-a77a-65edbd8ca18e', CAST('{"id":"6058b0a8-aa9d-4960-a77a-65edbd8ca18e","title":"Still to do","repo_path":"/nonexistent/repo","base_branch":"main","session_fields":{},"position":2,"created_at":1798199800169,"updated_at":1798199800169,"after":[],"priority":0,"paused":false,"repo_limit":2,"state":"waiting","note":null,"session_id":null,"work":null}' AS BLOB), 'Still to do');
CREATE TABLE landings (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL,
        output TEXT NOT NULL
    );
INSERT INTO landings VALUES ('b7d89e25-8f86-48f5-83a0-74df6df1a110', '17f752b3-58eb-425c-b507-ff62acf95fc3', CAST('{"id":"b7d89e25-8f86-48f5-83a0-74df6df1a110","session_id":"17f752b3-58eb-425c-b507-ff62acf95fc3","repo_path":"/nonexistent/repo","base_branch":"main","head":"e26063da5ae31328d7904212e877fd782e1fe190","method":"squash","created_at":1798199799776,"updated_at":1798199799897,"message":null,"may_go_back":true,"state":"landed","round":0,"told_in":null,"told_at":0,"users_to_mend":false,"asks":null,"note":"The repo has no `test` command, so nothing was tested.","files":[],"onto":"876a56a2a0843d8aaf2ae57ad793fbe1565329d3","commit":"819b42cd29eaffb8654618d38e5f8ef5562ca91c","passed":true,"pushed":false}' AS BLOB), '');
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
INSERT INTO usage_files VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', 'projects/-nonexistent-state-workspaces-add-a-note-steps-17f752b3/bbcfbf15-7b17-4fad-8fb0-4ff0b5b371e2.jsonl', 176353);
CREATE TABLE usage_messages (
        id TEXT PRIMARY KEY, session_id TEXT, agent_id TEXT, model TEXT, day TEXT, long INT,
        input INT, output INT, cache_read INT, cache_write INT, cache_write_1h INT
    ) WITHOUT ROWID;
INSERT INTO usage_messages VALUES ('msg_45756f542ad64e558308d4d4', '17f752b3-58eb-425c-b507-ff62acf95fc3', '', 'claude-opus-5-6', '2026-12-25', 0, 100, 20, 50, 10, 0);
INSERT INTO usage_messages VALUES ('msg_9adf6e5a95b6495c835bf4f9', '17f752b3-58eb-425c-b507-ff62acf95fc3', '', 'claude-opus-5-6', '2026-12-25', 0, 100, 20, 50, 10, 0);
INSERT INTO usage_messages VALUES ('msg_a00f6e53adc64bf9aa4e0b11', '17f752b3-58eb-425c-b507-ff62acf95fc3', '', 'claude-opus-5-6', '2026-12-25', 0, 100, 20, 50, 10, 0);
CREATE TABLE usage_sums (
        session_id TEXT,  -- The sums outlast it: see `pruning.fold_usage`.
        agent_id TEXT, model TEXT, day TEXT, long INT, messages INT,
        input INT, output INT, cache_read INT, cache_write INT, cache_write_1h INT,
        PRIMARY KEY (session_id, agent_id, model, day, long)
    ) WITHOUT ROWID;
INSERT INTO usage_sums VALUES ('17f752b3-58eb-425c-b507-ff62acf95fc3', '', 'claude-opus-5-6', '2026-12-25', 0, 3, 300, 60, 150, 30, 0);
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
