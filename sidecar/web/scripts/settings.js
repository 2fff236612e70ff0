// The Settings view: health, then every setting. A change is saved at once.
import { call } from './api.js'
import { button } from './dialogs.js'
import { h, select } from './dom.js'
import { healthView } from './health.js'
import { live, refresh } from './live.js'
import { CHOICES, isChinese, t, textRow } from './texts.js'

const FIRST_TABLES = ['consolidation', 'model', 'budgets', 'search', 'agent']
const EVERYDAY = ['consolidation.enabled', 'consolidation.mode', 'search.auto_recall', 'model.daily_token_limit']

export function settingsView() {
  const rows = new Map()
  const form = h('div.stack')
  live(
    form,
    () => call('config_list'),
    ({ settings }) => {
      if (!rows.size) {
        for (const setting of settings) rows.set(setting.key, settingRow(setting))
        form.append(...settingCards(rows))
      }
      for (const setting of settings) rows.get(setting.key)?.show(setting.value)
    },
  )
  return h('div.stack.narrow', healthView(), form)
}

function settingCards(rows) {
  const keys = [...rows.keys()].filter(key => !EVERYDAY.includes(key))
  const tables = new Set([...FIRST_TABLES, ...keys.map(key => key.split('.')[0])])
  const elements = wanted => wanted.map(key => rows.get(key).element)
  return [
    h(
      'section.card',
      h('header', h('div.title', h('h2', t('view.settings')), h('p.muted', t('settings.hint')))),
      elements(EVERYDAY),
    ),
    h(
      'section.card',
      [...tables].map(table =>
        h('details', h('summary', t(`table.${table}`)), elements(keys.filter(key => key.startsWith(`${table}.`)))),
      ),
    ),
  ]
}

/** The control for a setting, and how to read and write its value. */
function settingControl({ key, default: defaultValue }) {
  const plain = {
    read: control => control.value,
    write: (control, value) => {
      control.value = value
    },
  }
  if (typeof defaultValue === 'boolean') {
    const control = h('input', { type: 'checkbox', role: 'switch' })
    return {
      control,
      read: () => control.checked,
      write: (_, value) => {
        control.checked = value
      },
    }
  }
  if (typeof defaultValue === 'number') {
    return {
      ...plain,
      control: h('input', { type: 'number', step: 'any' }),
      read: control => (control.value ? control.valueAsNumber : ''),
    }
  }
  if (Array.isArray(defaultValue)) {
    const control = h('textarea', { rows: 2, placeholder: t('settings.one_per_line') })
    const read = () =>
      control.value
        .split('\n')
        .map(line => line.trim())
        .filter(Boolean)
    return {
      control,
      read,
      write: (_, value) => {
        control.value = value.join('\n')
      },
    }
  }
  const options = CHOICES[key]?.map(each => [each, t(`choice.${each}`)])
  return { ...plain, control: options ? select(t(`setting.${key}`), options) : h('input', { spellcheck: false }) }
}

function settingRow(setting) {
  const { key } = setting
  const { control, read, write } = settingControl(setting)
  const outcome = h('span', { role: 'status' })
  let edits = 0
  let saved = 0 // while this is behind `edits`, the control holds what a person typed
  async function save(value) {
    const version = edits
    try {
      await call('config_set', { values: { [key]: value } })
      saved = version
      outcome.replaceChildren(h('span.saved', t('done.saved')))
      refresh()
    } catch (error) {
      outcome.replaceChildren(h('span.problem', error.message))
    }
  }
  const reset = button(
    t('settings.reset'),
    () => {
      control.focus()
      return save(null)
    },
    'small.quiet',
  )
  control.id = key
  control.oninput = () => {
    edits += 1
    outcome.replaceChildren()
  }
  control.onchange = () => save(read(control))
  const description = (isChinese() && textRow(`setting.${key}`)?.[2]) || setting.description
  const element = h(
    'div.setting',
    h(
      'div.title',
      h('label', { htmlFor: key, title: key }, t(`setting.${key}`)),
      h('p.muted', description.replaceAll('`', '')),
      outcome,
    ),
    reset,
    control,
  )
  function show(value) {
    if (saved === edits) write(control, value)
    reset.hidden = JSON.stringify(value) === JSON.stringify(setting.default)
  }
  return { element, show }
}
