// The Sessions view: a list or a search, and one session's transcript with what it taught.
import { call, loadProjects } from './api.js'
import { changeCard } from './changes.js'
import { button, change, openDialog, toast } from './dialogs.js'
import { badge, emptyState, h, highlighted } from './dom.js'
import { filterSelect } from './history.js'
import { fill, live } from './live.js'
import { replaceRoute, routeTo } from './route.js'
import { clock, fileName, dateAndTime, t } from './texts.js'

const SESSIONS_AT_ONCE = 20
const MOST_SESSIONS = 980 // one more page would pass the operations' limit of 1,000
const TYPING_PAUSE_MS = 200 // search once typing has paused this long
const WINDOWS = ['24h', '7d', '30d', '365d']

export const sessionsView = params => (params.id ? transcriptView(params) : sessionList(params))

function sessionList(params) {
  let limit = SESSIONS_AT_ONCE
  let pause
  const list = h('div.stack')
  const building = h('p.warning', { hidden: true }, t('sessions.rebuilding'))
  const more = button(
    t('action.more'),
    () => {
      limit += SESSIONS_AT_ONCE
      return update()
    },
    'more',
  )
  const update = live(
    list,
    () => findSessions(params, limit),
    ({ found, rebuilding }) => {
      const filtered = Object.values(params).some(Boolean)
      const empty = emptyState(
        'sessions',
        t(filtered ? 'filter.nothing' : 'sessions.none'),
        !filtered && t('sessions.none_hint'),
      )
      fill(
        list,
        found.slice(0, limit).map(session => [session, params]),
        pair => sessionCard(...pair),
        empty,
      )
      more.hidden = found.length <= limit || limit >= MOST_SESSIONS
      building.hidden = !rebuilding
    },
  )
  function changed() {
    if (!list.isConnected) return
    limit = SESSIONS_AT_ONCE
    dates.hidden = params.time !== 'dates'
    replaceRoute('sessions', params)
    update()
  }
  const input = (name, type, label) =>
    h('input', {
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
  const dates = h(
    'div.filters',
    { hidden: params.time !== 'dates' },
    input('after', 'date', t('sessions.from')),
    '–',
    input('before', 'date', t('sessions.to')),
  )
  const projects = async () => (await loadProjects()).map(project => [project.key, project.label])
  more.hidden = true
  return h(
    'div.stack.narrow',
    h(
      'div.filters',
      { role: 'search' },
      input('query', 'search', t('sessions.search')),
      filterSelect('time', params, () => [...WINDOWS, 'dates'].map(each => [each, t(`window.${each}`)]), changed),
      filterSelect('project', params, projects, changed),
    ),
    dates,
    building,
    list,
    more,
  )
}

// `before` leaves its day out, but a person who picks a last day means it too.
const dayAfter = day => new Date(Date.parse(day) + 86_400_000).toISOString().slice(0, 10)

async function findSessions({ query, time, after, before, project }, limit) {
  const period =
    time === 'dates' ? { after: after || null, before: before ? dayAfter(before) : null } : { after: time || null }
  const args = { ...period, workspace: project || null, limit: limit + 1 }
  const result = await (query?.trim() ? call('search', { ...args, query, kind: 'session' }) : call('sessions', args))
  return { found: result.hits ?? result.sessions, rebuilding: result.rebuilding }
}

function sessionCard(session, params) {
  const href = around => routeTo('sessions', { ...params, id: session.session_id, around })
  const matches = session.matches ?? []
  const messageMatches = matches.filter(match => match.message_id)
  const marked = text => highlighted(text, matches.find(match => match.snippet === text)?.highlights)
  const preview = session.summary || session.opening
  return h(
    'article.card.change',
    h(
      'div.meta',
      h('h2', h('a', { href: href(messageMatches[0]?.message_id) }, marked(session.title || t('sessions.untitled')))),
      session.workspace && badge(fileName(session.workspace)),
      session.turns > 0 && h('span.muted', t('sessions.turns', { count: session.turns })),
      h('time', { dateTime: session.time }, dateAndTime(session.time)),
    ),
    preview && h('p.muted', marked(preview)),
    messageMatches.map(match =>
      h('a.match', { href: href(match.message_id) }, highlighted(match.snippet, match.highlights)),
    ),
  )
}

function transcriptView({ id, around, ...search }) {
  let page
  let toMatch = Boolean(around)
  const [head, messages, pager] = [h('div'), h('div.stack'), h('div.pager')]
  const transcript = h('div.stack', head, messages, pager)
  const turnTo = async wanted => {
    page = wanted
    await update()
    head.scrollIntoView({ block: 'center' })
  }
  const update = live(
    transcript,
    () => call('session', page ? { id, page } : { id, around }),
    session => {
      const { title, time, summary, pages } = session
      fill(head, [{ title, time, summary }], () =>
        h(
          'div.title',
          h('h1', title || t('sessions.untitled')),
          h('p.muted', dateAndTime(time)),
          summary && h('p', summary),
        ),
      )
      fill(messages, session.messages, message => messageView(message, message.id === around))
      fill(pager, pages > 1 ? [[session.page, pages]] : [], () =>
        h(
          'div.actions',
          session.page > 1 && button(t('sessions.earlier'), () => turnTo(session.page - 1)),
          h('span.muted', t('sessions.page', { page: session.page, pages })),
          session.page < pages && button(t('sessions.later'), () => turnTo(session.page + 1)),
        ),
      )
      if (toMatch) messages.querySelector('[aria-current=true]')?.scrollIntoView({ block: 'center' })
      toMatch = false
    },
  )
  return h(
    'div.stack',
    h('a.back', { href: routeTo('sessions', search) }, t('sessions.back')),
    h('div.reading', transcript, sessionChanges(id)),
  )
}

const messageView = ({ role, time, text }, isMatch) =>
  h(
    `div.message.from-${role}`,
    { 'aria-current': isMatch },
    h('div.meta', h('strong', t(`role.${role}`)), h('time', { dateTime: time, title: dateAndTime(time) }, clock(time))),
    h('p.text', text),
  )

function sessionChanges(id) {
  const list = h('div.stack')
  const undoAll = button(t('sessions.undo_all'), () =>
    openDialog(t('sessions.undo_all'), h('p', t('sessions.undo_hint')), {
      label: t('action.undo'),
      async submit() {
        const result = await change('revert', { session_id: id }, t('done.undone'))
        if (result.kept.length) toast(t('sessions.kept', { entries: result.kept.join('; ') }), result)
      },
    }),
  )
  live(
    list,
    () => call('log', { session_id: id, limit: 1000 }),
    ({ commits }) => {
      fill(
        list,
        commits,
        commit => changeCard({ ...commit, session_id: null }, clock(commit.time)),
        h('p.muted', t('sessions.taught_nothing')),
      )
      undoAll.hidden = !commits.length
    },
  )
  undoAll.hidden = true
  return h('aside.stack', { 'aria-label': t('sessions.taught') }, h('h2', t('sessions.taught')), list, undoAll)
}
