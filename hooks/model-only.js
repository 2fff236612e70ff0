// The whole app of the model-only profile. It relays until the sidecar closes its standard input.
import { relay } from './relay.js'

export const inject = ['llm', 'agentDefaultModel']

export function apply(ctx) {
  process.stdin.on('end', () => process.exit(0)).resume()
  const lifetime = new AbortController()
  ctx.effect(() => () => lifetime.abort()) // stop taking jobs if the boot fails
  // The providers and the credentials load alongside this plugin.
  ctx
    .get('loader')
    .await()
    .then(() => relay(ctx, lifetime.signal, { modelOnly: true }))
}
