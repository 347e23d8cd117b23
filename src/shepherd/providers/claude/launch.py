"""Decides how Claude Code is started: its hooks, its flags and the conversation that it opens."""

import json
import uuid
from collections.abc import Mapping
from pathlib import Path

from shepherd.domain.errors import WrongState
from shepherd.domain.launch import SIDECAR_URL, LaunchSpec
from shepherd.domain.session import SessionRecord
from shepherd.providers.claude import command, files, limits, overlay, policies, worktrees
from shepherd.providers.programs import Installed
from shepherd.providers.protocol import Launch, LaunchContext
from shepherd.system.files import write_private


def survey(
    claude: Installed, env: Mapping[str, str], session: SessionRecord, run_folder: Path
) -> LaunchContext:
    workspace, sandboxed = session.own_workspace, session.sandboxed
    # In a linked worktree, Claude Code also reads the main checkout's settings.
    checkouts = [Path(workspace.repo_path), Path(workspace.path, workspace.subfolder)]
    config = files.config_dir(env)
    project = files.Folder(Path(workspace.path), sandboxed, workspace.subfolder)
    disabled_by = files.hooks_disabled_by(config, project)
    own = limits.user_status_line(None if sandboxed else config, project)
    return LaunchContext(
        program=claude,
        cwd=workspace.path,
        hooks_disabled_by=str(disabled_by) if disabled_by else None,
        status_line=own if limits.may_be_reported(env) else None,
        probes_hooks=True,
        serves_leads=True,
        relay=install_relay(run_folder),
        no_mcp_because=policies.why_no_mcp(env, checkouts, sandboxed=sandboxed),
        overlay_env={} if sandboxed else policies.loopback_exemption(env, checkouts),
    )


def install_relay(run_folder: Path) -> list[str]:
    """Copy the script that hooks run, so that no upgrade moves it. Return its command."""
    run_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(copy := run_folder / overlay.RELAY.name, overlay.RELAY.read_bytes())
    return overlay.relay_program(copy)


def launch(
    session: SessionRecord, context: LaunchContext, spec: LaunchSpec, *, hooks: bool
) -> Launch:
    hooks_off_because = _why_no_hooks(context) if hooks else "SHEPHERD_HOOKS_INGEST is 0"
    if session.build_queue_enabled:
        _check_build_queue(session, context, hooks_off_because)
    if session.can_delegate and (why := hooks_off_because or context.no_mcp_because):
        raise WrongState(
            f"A lead agent needs Shepherd's hooks and MCP server, but {why}. "
            "Have that changed, or start it without --lead."
        )
    state, last = session.state, session.conversation_to_resume
    with files.open_transcript(files.config_of(session), last) as transcript:
        resume = was_prompted = any(files.prompts_after(transcript, 0))
        if last == session.id:  # The prompts that were copied are not this session's.
            was_prompted = any(files.prompts_after(transcript, session.copied_bytes))
    conversation = str(last if resume else uuid.uuid4())
    prompt = "" if was_prompted or state.prompted else session.first_prompt
    spec.args, spec.stdin = command.invocation(
        claude_session_id=conversation,
        resume=resume,
        prompt=prompt,
        model=session.model,
        effort=session.effort,
        build_queue=session.build_queue_enabled,
        is_lead=session.can_delegate,
        agent_args=session.agent_args,
        permission_mode=(state.mode_on_waking if state.asleep else None) or session.mode_in_effect,
    )
    spec.overlay_env = context.overlay_env
    if not hooks_off_because:
        _add_hooks(session, context, spec)
    is_lost = (state.prompted or last == session.id) and not resume
    note = "Claude Code no longer has the conversation, so this is a new one." if is_lost else None
    return Launch(conversation, bool(prompt.strip()), polled_because=hooks_off_because, note=note)


def _add_hooks(session: SessionRecord, context: LaunchContext, spec: LaunchSpec) -> None:
    signed, version = spec.hooks_need_token, context.program.version
    settings = overlay.build_overlay(
        base_url=SIDECAR_URL,
        session_id=session.id,
        token=spec.token if signed else None,
        version=version,
        relay=context.relay,
    )
    settings = worktrees.with_guard(settings)
    if (own := context.status_line) is not None:
        settings["statusLine"] = limits.status_line(
            SIDECAR_URL, session.id, own, context.relay, signed=signed
        )
    if session.build_queue_enabled:
        spec.probe_overlay, settings = json.dumps(settings), overlay.fail_closed(settings, version)
    if session.build_queue_enabled or session.can_delegate:
        spec.mcp_config = overlay.mcp_config(SIDECAR_URL, session.id, signed=signed)
    spec.overlay = json.dumps(settings)


def _check_build_queue(
    session: SessionRecord, context: LaunchContext, hooks_off_because: str | None
) -> None:
    if hooks_off_because:
        raise WrongState(
            f"Approval cannot bind without hooks, and {hooks_off_because}. "
            "Turn them on, or start a session with no build queue."
        )
    if not context.probes_hooks:
        raise WrongState(
            f"The Shepherd on {session.node} is too old to show that hooks arrive, which a "
            "build queue needs. Upgrade it there, or start a session with no build queue."
        )
    if context.no_mcp_because:
        raise WrongState(
            f"A build queue needs Shepherd's MCP server, but {context.no_mcp_because}. "
            "Have that changed, or start a session with no build queue."
        )


def _why_no_hooks(context: LaunchContext) -> str | None:
    if context.program.version < overlay.HTTP_HOOKS_SINCE:
        return "this Claude Code is too old for HTTP hooks (run `claude update`)"
    if path := context.hooks_disabled_by:
        return f"{path} turns hooks off (disableAllHooks)"
    return None
