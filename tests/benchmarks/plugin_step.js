// Loads the plugin, and adds up the time of its listeners for each step. Waiting for other plugins is left out.
import fs from 'node:fs'
import * as plugin from '../../hooks/index.js'

export const inject = plugin.inject

export function apply(ctx, { output }) {
  const steps = []
  let spent = 0,
    began,
    first
  const timed =
    listener =>
    (...args) => {
      let start = performance.now()
      const stop = () => {
        spent += performance.now() - start
      }
      const next = args.at(-1)
      if (typeof next !== 'function') return void (listener(...args), stop())
      return listener(
        ...args.slice(0, -1),
        () => (
          stop(),
          next().finally(() => {
            start = performance.now()
          })
        ),
      ).finally(stop)
    }
  plugin.apply(ctx.extend({ on: (event, listener, options) => ctx.on(event, timed(listener), options) }))
  ctx.on('session/event', (_, { type }) => {
    if (type === 'turn/start') first = true
    if (type === 'step/end') steps.push({ first, plugin: spent, whole: performance.now() - began })
    if (type === 'step/end') first = false
    if (type === 'turn/start' || type === 'step/end') [spent, began] = [0, performance.now()]
    if (type === 'turn/end') fs.writeFileSync(output, JSON.stringify(steps))
  })
}
