// Swarm's guard for OpenCode. It passes each event to `swarm hook opencode` and obeys the answer.
import { execFile } from "node:child_process"

const EDIT_TOOLS = ["edit", "multiedit", "write", "patch", "apply_patch"]
// The hook keeps a shorter deadline of its own.
const TIMEOUT_MS = 30_000
const MAX_ANSWER_BYTES = 64 << 20

const ask = (event) =>
  new Promise((resolve, reject) => {
    const options = { cwd: event.cwd, timeout: TIMEOUT_MS, maxBuffer: MAX_ANSWER_BYTES }
    const child = execFile("swarm", ["hook", "opencode"], options, (error, stdout, stderr) =>
      error ? reject(new Error(stderr?.trim() || error.message)) : resolve(stdout),
    )
    // A hook that ends without reading is reported through its exit code.
    child.stdin?.on("error", () => {})
    child.stdin?.end(JSON.stringify(event))
  }).then((answer) => (answer.trim() ? JSON.parse(answer) : {}))

export const Swarm = async ({ client, directory }) => {
  const send = (hook_event_name, session_id, fields) =>
    ask({ hook_event_name, session_id, cwd: directory, ...fields })
  // Nothing can be added before a tool runs, so what was said then waits for the session's next result.
  const notes = new Map()
  const subagents = new Set()
  const resumed = new Set()

  return {
    "tool.execute.before": async ({ tool, sessionID }, output) => {
      const call = { tool_name: tool, tool_input: output.args }
      const answer = await send("PreToolUse", sessionID, call).catch((error) => {
        if (!EDIT_TOOLS.includes(tool)) return {}
        throw new Error(`Swarm cannot check this edit: ${error.message}\nRun \`swarm doctor\`.`)
      })
      const said = answer.hookSpecificOutput ?? {}
      if (said.permissionDecision === "deny") throw new Error(said.permissionDecisionReason)
      if (said.updatedInput) output.args = Object.assign(output.args ?? {}, said.updatedInput)
      if (said.additionalContext) {
        notes.set(sessionID, [...(notes.get(sessionID) ?? []), said.additionalContext])
      }
    },

    "tool.execute.after": async ({ tool, sessionID, args }, output) => {
      if (!output) return
      const call = { tool_name: tool, tool_input: { command: args?.command } }
      const answer = await send("PostToolUse", sessionID, call).catch(() => ({}))
      const parts = [...(notes.get(sessionID) ?? []), answer.hookSpecificOutput?.additionalContext]
      notes.delete(sessionID)
      const text = parts.filter(Boolean).join("\n\n")
      if (!text) return
      if (typeof output.output === "string") {
        output.output += `\n\n${text}`
      } else {
        output.content ??= []
        output.content.push({ type: "text", text })
      }
    },

    // A session cannot be kept from stopping, so it is given another turn instead.
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id)
      if (type !== "session.idle" || subagents.has(properties.sessionID)) return
      const id = properties.sessionID
      const stop = { stop_hook_active: resumed.delete(id) }
      const answer = await send("Stop", id, stop).catch(() => ({}))
      if (answer.decision !== "block") return
      resumed.add(id)
      const body = { parts: [{ type: "text", text: answer.reason }] }
      await client.session.prompt({ path: { id }, body }).catch(() => resumed.delete(id))
    },
  }
}
