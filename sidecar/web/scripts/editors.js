// The dialogs that edit memory. None overwrites a change that the person has not seen.
import { call } from './api.js'
import { change, openDialog } from './dialogs.js'
import { field, h, select } from './dom.js'
import { CHOICES, displayPath, t } from './texts.js'

export function editEntry(path, old) {
  const text = h('textarea', { value: old, rows: 4, required: true, 'aria-label': t('memory.entry') })
  openDialog(t('memory.edit_entry'), text, {
    submit: () => change('change_entry', { path, old, text: text.value }, t('done.saved')),
  })
}

export async function editFile(path) {
  const opened = await call('read_file', { path })
  const text = h('textarea.source', {
    value: opened.text,
    rows: 16,
    spellcheck: false,
    'aria-label': displayPath(path),
  })
  const conflict = h('div.stack')
  const replace = h('input', { type: 'checkbox' })
  let current
  async function submit() {
    try {
      await change(
        'save_file',
        { path, text: text.value, base: (replace.checked ? current : opened).base },
        t('done.saved'),
      )
    } catch (error) {
      if (error.code === 'conflict') {
        current = await call('read_file', { path })
        replace.checked = false
        text.rows = 8
        conflict.replaceChildren(
          h('h3', t('memory.now_reads')),
          h('pre', current.text),
          h('label', replace, ' ', t('memory.replace')),
        )
      }
      throw error
    }
  }
  text.setSelectionRange(0, 0)
  openDialog(displayPath(path), [text, conflict], { submit })
}

export function newNote(workspace) {
  const name = h('input', { required: true })
  const description = h('input')
  const type = select(
    t('note.type'),
    CHOICES.type.map(each => [each, t(`type.${each}`)]),
    { value: workspace ? 'project' : 'user' },
  )
  const body = h('textarea', { rows: 8, required: true })
  const fields = [
    field(t('note.name'), name),
    field(t('note.description'), description),
    field(t('note.type'), type),
    field(t('note.body'), body),
  ]
  openDialog(t('note.new'), fields, {
    submit: () =>
      change(
        'create_note',
        { workspace, name: name.value, description: description.value || null, type: type.value, body: body.value },
        t('done.saved'),
      ),
  })
}
