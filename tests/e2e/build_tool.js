// A tool whose output a test sets. DSH's shell needs a sandbox, which not every host has.
import { readFile } from 'node:fs/promises'

export const inject = ['tools']

export function apply(ctx) {
  ctx.effect(() =>
    ctx.tools.register({
      name: 'build',
      description: 'Build the project.',
      parameters: { type: 'object', properties: {} },
      output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
      execute: (_, { agent }) => readFile(`${agent.session.header.cwd}/build.out`, 'utf8'),
    }),
  )
}
