// Calls `memory_search` with the plugin's own client, for each line of the input, and prints a line for each.
import readline from 'node:readline'
import { callRepeatable } from '../../hooks/sidecar.js'

for await (const query of readline.createInterface({ input: process.stdin })) {
  const call = { session: { id: 'p0' }, name: 'memory_search', arguments: { query } }
  console.log(JSON.stringify(await callRepeatable('run_tool', call)))
}
