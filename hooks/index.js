// The DSH plugin of dsh-memory-sidecar. It reads files and forwards calls; all policy and text are the sidecar's.
import { randomUUID } from 'node:crypto'
import { passesGate } from './gate.js'
import { attempt, manifest } from './home.js'
import { relay } from './relay.js'
import { isExcluded, PINNED, prepare, save, stateOf, textsOf } from './sessions.js'
import { call, open, reach, Refusal } from './sidecar.js'

export const name = 'dsh-memory-sidecar'
export const inject = ['systemPrompt', 'tools', 'agents', 'llm']

const LOADED = Symbol.for(name)
const RECALL_MS = 150
const ORDERS = { persona: -50, memory: 5, notes: 4000, scope: 5 } // until the sidecar has run once

export function apply(ctx) {
  try {
    if (globalThis[LOADED] || !passesGate(ctx)) return // the home's row and the bundle may both be there
    const life = new AbortController()
    globalThis[LOADED] = true
    ctx.effect(() => () => { life.abort(); delete globalThis[LOADED] })
    const included = session => session && !isExcluded(stateOf(ctx, session).caller) ? stateOf(ctx, session) : undefined
    const { offer, report } = offerings(ctx)
    addPrompt(ctx, included, offer)
    addMessages(ctx, included)
    addPage(ctx)
    // Names are taken late: if a rival came second, its failure would stop older harnesses from booting.
    ctx.on('agent/created', () => { offer() })
    ctx.get('loader')?.await().then(offer, () => {})
    reach(0, 1000)
    relay(ctx, life.signal, { onConnect: report })
  } catch (error) {
    console.error(`${name} did not load: ${error.message}`)
  }
}

function addPrompt(ctx, included, offer) {
  const variable = part => `memory_sidecar_${part}`
  const textsFor = agent => attempt(() => textsOf(included(agent.session)), {})
  for (const part of [...PINNED, 'scope']) {
    // A variable's value is never read as a template, so braces in memory stay text.
    ctx.systemPrompt.variable(variable(part), ({ agent }) => textsFor(agent)[part] ?? '')
    const entry = { name: variable(part), order: (manifest()?.orders ?? ORDERS)[part], text: `{{${variable(part)}}}` }
    ctx.systemPrompt[part === 'scope' ? 'context' : 'section'](entry)
  }
  ctx.on('system-prompt/assemble', async (assembly, { agent }, next) => {
    const state = attempt(() => included(agent.session))
    if (state) {
      await prepare(state).catch(() => {})
      offer()
      for (const [part, text] of Object.entries(textsFor(agent))) assembly.variables[variable(part)] = text
    }
    return next()
  })
}

function addMessages(ctx, included) {
  const message = (session, text) => ({
    id: randomUUID(), role: 'user', content: [{ type: 'text', text }],
    source: session.header.version >= 4 ? { kind: `plugin:${name}` } : { kind: 'plugin', plugin: name },
  })
  ctx.on('agent/pre-step', async ({ agent }, next) => {
    const decision = await next()
    try {
      const state = included(agent.session)
      const blocks = decision.messages.filter(each => each.source.kind === 'user').flatMap(each => each.content)
      const text = blocks.map(block => block.text ?? '').join('\n').slice(0, 8000)
      if (!text || !state.pin || state.caller.subagent || !manifest().recall) return decision
      const found = await call('recall', { session: state.caller, text, seen: state.pin.seen }, AbortSignal.timeout(RECALL_MS))
      if (!found.text) return decision
      save(state, { seen: [...state.pin.seen, ...found.ids] })
      return { ...decision, messages: [...decision.messages, message(agent.session, found.text)] }
    } catch {
      return decision
    }
  })
  const reminded = new WeakSet()
  ctx.on('session/event', (session, { type, data }) => {
    if (type === 'user/message' && data.source?.kind === 'user') reminded.delete(session)
    if (type !== 'compaction/end' || data.error || reminded.has(session) || session.header.origin) return
    const text = manifest()?.reminders.flush
    reminded.add(session)
    queueMicrotask(() => attempt(() => text && included(session) && ctx.agents.get(session.id).inject(message(session, text))))
  })
}

async function forward(operation, args, signal) {
  try {
    if (await reach(4000, 2000)) return (await call(operation, args, signal)).text
  } catch (error) {
    if (error instanceof Refusal) throw error
  }
  throw new Error(manifest()?.reminders.unreachable)
}

/** Keeps the tools, the skill and the command registered as the manifest has them. */
function offerings(ctx) {
  const callerOf = agent => stateOf(ctx, agent.session).caller
  const register = {
    tools: tool => ctx.tools.register({
      ...tool,
      output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
      execute: (args, { agent, signal }) => forward('run_tool', { session: callerOf(agent), name: tool.name, arguments: args }, signal),
    }),
    skill: skill => ctx.get('skills')?.register({ ...skill, source: 'runtime' }),
    command: command => ctx.get('commands')?.register({
      ...command,
      input: { hint: 'status' },
      handler: ({ agent, rawInput }) => forward('slash_command', { session: callerOf(agent), line: rawInput })
        .then(text => ({ kind: 'success', text }), error => ({ kind: 'error', text: error.message })),
    }),
  }
  let seen, offered, clashes, disposers = []
  const report = () => clashes && call('report_plugin', { profile: ctx.get('profileContext')?.name, clashes }, AbortSignal.timeout(1000)).catch(() => {})
  function offer() {
    if (!manifest() || seen === manifest()) return
    seen = manifest()
    const wanted = Object.keys(register).flatMap(kind => [seen[kind] ?? []].flat().map(each => [kind, each]))
    if (offered === (offered = JSON.stringify(wanted))) return
    disposers.forEach(dispose => attempt(dispose))
    clashes = []
    disposers = wanted.map(([kind, each]) => {
      try { return register[kind](each) } catch { return void clashes.push(each.name) }
    })
    report()
  }
  return { offer, report }
}

/** The page and its operations, behind DSH's login. The browser never sees the sidecar's token. */
function addPage(ctx) {
  async function fetch(request) {
    const operation = new URL(request.url).searchParams.get('operation') ?? ''
    if (!await reach(4000, 2000)) return Response.json({ error: { code: 'not_running', message: 'The sidecar is not running. Run `dsh-sidecar up`.' } }, { status: 503 })
    const response = await (request.method === 'GET' ? open('/') : open(`/v1/${encodeURIComponent(operation)}`, await request.text()))
    const headers = Object.entries(response.headers).filter(([header]) => /^content-(type|security-policy)$/.test(header))
    return new Response(Buffer.concat(await response.toArray()), { status: response.statusCode, headers })
  }
  ctx.inject(['connection'], web => {
    attempt(() => web.effect(() => web.connection.fetch.register({ path: '/api/memory-sidecar', methods: ['GET', 'POST'], requestBody: 'buffered', fetch })))
  })
}
