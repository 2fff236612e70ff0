// The version gate: the plugin stays inert in a harness that is too old for it.
import fs from 'node:fs'
import { createRequire } from 'node:module'
import { attempt, manifest, readJson } from './home.js'

// Sorts as text. A release comes after its own pre-releases.
function rank(version) {
  const found = /^v?(\d+)\.(\d+)\.(\d+)(?:-?([a-z]+)\.?(\d*))?/i.exec(version?.trim())
  return found && [found[1], found[2], found[3], found[4]?.toLowerCase() ?? '~', found[5] ?? '']
    .map((part, at) => at === 3 ? part : part.padStart(9, '0')).join(' ')
}

export function passesGate(ctx) {
  const { mode, minimum } = manifest()?.gate ?? { mode: 'error', minimum: '0.1.0-rc.7' }
  if (mode === 'off') return true
  // npm's command is a link to the script. A single-file build's script has no real path.
  const script = attempt(() => fs.realpathSync(process.argv[1]), process.argv[1])
  const version = process.env.DSH_VERSION || readJson(ctx.get('profileContext')?.installAnchor)?.version
    || attempt(() => createRequire(script)('@deepseek-ai/dsh/package.json').version)
  if (rank(version) && rank(version) >= rank(minimum)) return true
  const inert = Boolean(rank(version)) && mode === 'error'
  console.error(`dsh-memory-sidecar needs DSH ${minimum} or later, and this is ${version ?? 'an unknown version'}.${inert ? ' Memory is off.' : ''}`)
  return !inert
}
