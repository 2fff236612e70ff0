// The Memory view: the files, entries and notes of one scope.
import { call, loadProjects } from './api.js'
import { showWhy } from './changes.js'
import { button, change, asyncHandler, iconButton, openDialog, toast } from './dialogs.js'
import { badge, h, meter, originBadge, select, submitOnEnter } from './dom.js'
import { editEntry, editFile, newNote } from './editors.js'
import { disclosure, fill, live, refresh } from './live.js'
import { routeTo } from './route.js'
import { fileName, dateAndTime, shortDay, t } from './texts.js'

const NOTES_AT_ONCE = 50
const NOTES_WITHOUT_FILTER = 10 // a list this short is quicker to read than to filter
const BLOCKS_AT_ONCE = 200
const FILE_ROLES = {
  'global/USER.md': 'user',
  'global/MEMORY.md': 'global',
  'global/SOUL.md': 'soul',
  'global/IDENTITY.md': 'identity',
}

let draftEntry = '' // outlives a change of scope or view

export function memoryView({ project: workspace }) {
  const scopes = h('nav.scopes', { 'aria-label': t('filter.scope') })
  live(scopes, loadProjects, projects =>
    fill(scopes, [{ key: '', label: t('memory.global') }, ...projects], project => scopeLink(project, workspace ?? '')),
  )

  const [lists, personas, logs] = [h('div.stack'), h('div.pair'), h('div')]
  const logsCard = h('section.card', { hidden: true }, h('header', cardTitle('daily')), logs)
  const notes = notesCard(workspace)
  const content = h('div.stack', entryForm(workspace), lists, notes.card, logsCard, personas)
  live(
    content,
    () => call('overview', { workspace }),
    overview => {
      fill(lists, overview.files.slice(0, 2), fileCard)
      fill(personas, overview.files.slice(2), fileCard)
      fill(logs, overview.daily_logs, dailyLog)
      logsCard.hidden = !overview.daily_logs.length
      notes.show(overview)
    },
  )
  return h(
    'div.sided',
    h(
      'aside',
      scopes,
      button(t('memory.prompt'), () => showPrompt(workspace)),
    ),
    content,
  )
}

function scopeLink(project, current) {
  const properties = {
    href: routeTo('memory', { project: project.key }),
    title: project.path ?? '',
    'aria-current': project.key === current,
  }
  return h(
    'a',
    properties,
    h('span.clip', project.label),
    project.registered === false && badge(t('memory.unregistered')),
  )
}

function entryForm(workspace) {
  const targets = workspace ? ['project', 'daily'] : ['global', 'user']
  const text = h('textarea', {
    rows: 1,
    required: true,
    value: draftEntry,
    placeholder: t('memory.placeholder'),
    'aria-label': t('memory.new_entry'),
    oninput: () => {
      draftEntry = text.value
    },
  })
  const target = select(
    t('memory.target'),
    targets.map(each => [each, t(`file.${each}`)]),
  )
  async function add(force) {
    const typed = text.value
    const result = await call('remember', { text: typed, target: target.value, workspace, force })
    if (result.duplicate && force) throw new Error(t('memory.same'))
    if (result.duplicate) {
      return openDialog(t('memory.duplicate'), h('p.subject', result.duplicate), {
        label: t('memory.add_anyway'),
        submit: () => add(true),
      })
    }
    if (draftEntry === typed) text.value = draftEntry = ''
    toast(result.warning || t('done.saved'), result)
    refresh()
  }
  return h(
    'form.composer',
    { onsubmit: asyncHandler(() => add(false)), onkeydown: submitOnEnter },
    text,
    target,
    h('button.primary', t('action.add')),
  )
}

const cardTitle = (role, { name, hint = role } = {}) =>
  h('div.title', h('h2', t(`file.${role}`), name && h('code', name)), h('p.muted', t(`file_hint.${hint}`)))

const leftOut = count => count > 0 && h('p.warning', t('memory.left_out', { count }))

function fileCard(file) {
  const role = FILE_ROLES[file.path] ?? 'project'
  return h(
    'section.card',
    { 'aria-label': t(`file.${role}`) },
    h(
      'header',
      cardTitle(role, { name: fileName(file.path) }),
      meter(t('memory.budget'), file),
      button(t('memory.edit_file'), () => editFile(file.path), 'small'),
    ),
    file.problem && h('p.warning', file.problem),
    leftOut(file.left_out),
    file.blocks.length ? blockList(file) : h('p.none', t(`file_empty.${role}`)),
  )
}

function blockList({ path, blocks }) {
  const rows = h('ul.rows')
  const more = button(t('action.more'), extend, 'quiet.more')
  function extend() {
    const shown = rows.children.length
    rows.append(...blocks.slice(shown, shown + BLOCKS_AT_ONCE).map(block => blockRow(path, block)))
    more.hidden = rows.children.length === blocks.length
  }
  extend()
  return [rows, more]
}

function blockRow(path, { kind, text, origin, time }) {
  if (kind !== 'entry')
    return /^#+ /.test(text) ? h('li.prose', h('h3', text.replace(/^#+ /, ''))) : h('li.prose', text)
  return h(
    'li',
    h('span.text', text),
    origin &&
      h('span.origin', originBadge(origin), h('time', { dateTime: time, title: dateAndTime(time) }, shortDay(time))),
    h(
      'span.actions',
      iconButton('why', t('action.why'), () => showWhy(path, text)),
      iconButton('edit', t('action.edit'), () => editEntry(path, text)),
      iconButton('delete', t('action.delete'), () => change('change_entry', { path, old: text }, t('done.forgotten'))),
    ),
  )
}

function dailyLog(path) {
  return disclosure(
    fileName(path).replace('.md', ''),
    () => call('outline', { path }),
    (content, log) => fill(content, [log], each => h('div', blockList(each))),
  )
}

function notesCard(workspace) {
  let notes = []
  let shown = NOTES_AT_ONCE
  const [use, warning, rows] = [h('div'), h('div'), h('ul.rows')]
  const filter = h('input', {
    type: 'search',
    hidden: true,
    placeholder: t('note.filter'),
    'aria-label': t('note.filter'),
    oninput: list,
  })
  const more = button(
    t('action.more'),
    () => {
      shown += NOTES_AT_ONCE
      list()
    },
    'quiet.more',
  )
  function list() {
    const wanted = notes.filter(note =>
      `${note.name} ${note.description}`.toLowerCase().includes(filter.value.trim().toLowerCase()),
    )
    fill(rows, wanted.slice(0, shown), noteRow, h('li.none', t(notes.length ? 'filter.nothing' : 'file_empty.notes')))
    more.hidden = wanted.length <= shown
    filter.hidden = notes.length <= NOTES_WITHOUT_FILTER && !filter.value
  }
  function show(overview) {
    notes = overview.notes
    fill(use, [overview.notes_index], index => meter(t('memory.budget'), index, 'bytes'))
    fill(warning, [overview.notes_index.left_out].filter(Boolean), leftOut)
    list()
  }
  more.hidden = true
  const title = cardTitle('notes', { hint: workspace && 'project_notes' })
  const header = h(
    'header',
    title,
    use,
    button(t('note.new'), () => newNote(workspace), 'small'),
  )
  return { show, card: h('section.card', { 'aria-label': t('file.notes') }, header, warning, filter, rows, more) }
}

function noteRow(note) {
  const name = note.path
  const toggle = (shape, key, on) =>
    iconButton(shape, t(`action.${shape}`), () => change('write_note', { name, [key]: !on }, t('done.saved')), {
      'aria-pressed': on,
    })
  return h(
    note.hidden ? 'li.faded' : 'li',
    h(
      'span.text',
      button(note.name, () => showNote(note), 'link'),
      h('span.muted', note.description),
      note.problem && h('span.problem', note.problem),
    ),
    h(
      'span.origin',
      note.hidden ? badge(t(`hidden.${note.hidden}`), 'revert') : !note.listed && badge(t('hidden.unlisted'), 'revert'),
      badge(t(`type.${note.type}`)),
    ),
    h(
      'span.actions',
      toggle('pin', 'pinned', note.pinned),
      toggle('mute', 'muted', note.muted || ['superseded', 'disputed'].includes(note.hidden)),
      iconButton('why', t('action.why'), () => showWhy(name, `${note.name}: ${note.description}`)),
      iconButton('edit', t('action.edit'), () => editFile(name)),
      iconButton('delete', t('action.delete'), () => change('delete_note', { name }, t('done.deleted'))),
    ),
  )
}

async function showNote({ path }) {
  const note = await call('note', { name: path })
  openDialog(note.name, [
    h('p.muted', t('note.use', { time: dateAndTime(note.updated), count: note.reads })),
    h('p.subject', note.description),
    h('p.text', note.body),
  ])
}

async function showPrompt(workspace) {
  const { sections } = await call('prompt', { workspace })
  openDialog(
    t('memory.prompt_title'),
    Object.entries(sections).map(([name, text]) => [
      h('h3', t(`section.${name}`)),
      text ? h('pre', text) : h('p.muted', t('memory.not_sent')),
    ]),
  )
}
