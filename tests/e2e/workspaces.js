// Lets a test manage workspaces. One of the wheels cannot serve DSH's own methods for that.
export const inject = ['connection', 'workspaceRegistry']

export function apply(ctx) {
  const registry = ctx.workspaceRegistry
  async function fetch(request) {
    const { create, remove, session, from, to } = await request.json()
    if (remove) await registry.delete(remove)
    if (from) await registry.get(from).detachSession(session)
    if (to) await registry.get(to).attachSession(session)
    return Response.json(create ? (await registry.create(create)).id : null)
  }
  ctx.effect(() =>
    ctx.connection.fetch.register({ path: '/api/test-workspaces', methods: ['POST'], requestBody: 'buffered', fetch }),
  )
}
