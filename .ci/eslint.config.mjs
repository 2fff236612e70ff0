// Run from the repository's root, with NODE_PATH naming the node_modules that holds these packages.
import { createRequire } from 'node:module'

const require = createRequire(import.meta.url) // unlike `import`, it looks in NODE_PATH
const { configs } = require('@eslint/js')
const globals = require('globals')

const browser = ['hooks/client.js', 'sidecar/web/**/*.js']

export default [
  configs.recommended,
  { rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error', 'no-eval': 'error' } },
  { files: ['**/*.js', '**/*.mjs'], ignores: browser, languageOptions: { globals: globals.nodeBuiltin } },
  { files: browser, languageOptions: { globals: globals.browser } },
]
