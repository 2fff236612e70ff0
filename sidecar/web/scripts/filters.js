// Controls that narrow a list. Each writes its value to `params[name]`, and then calls `changed`.
import { call } from './api.js'
import { h, option } from './dom.js'
import { fill, live } from './live.js'
import { t } from './texts.js'

const TYPING_PAUSE_MS = 200 // filter once typing has paused this long

/** Its options follow the memory. */
export function filterSelect(name, params, loadOptions, changed) {
  const control = h('select', {
    'aria-label': t(`filter.${name}`),
    onchange: () => {
      params[name] = control.value
      changed()
    },
  })
  live(control, loadOptions, options => {
    const chosen = params[name] ?? ''
    const unlisted = chosen && options.every(([value]) => value !== chosen) ? [[chosen, chosen]] : []
    fill(control, [['', t(`filter.any_${name}`)], ...unlisted, ...options], option)
    control.value = chosen
  })
  return control
}

export function filterInput(name, type, label, params, changed) {
  let pause
  return h('input', {
    type,
    value: params[name] ?? '',
    placeholder: label,
    'aria-label': label,
    oninput: ({ target }) => {
      params[name] = target.value
      clearTimeout(pause)
      pause = setTimeout(changed, TYPING_PAUSE_MS)
    },
  })
}

export const agentOptions = async () =>
  (await call('agents')).agents.filter(agent => agent.sessions).map(agent => [agent.name, agent.title])
