// The History view: every change, newest first, with undo and restore.
import { call, loadProjects, withTitles } from './api.js'
import { changeCard, diffView } from './changes.js'
import { button, change, openDialog } from './dialogs.js'
import { emptyState, h, option } from './dom.js'
import { fill, live } from './live.js'
import { replaceRoute } from './route.js'
import { CHOICES, clock, longDay, dateAndTime, t } from './texts.js'

const COMMITS_AT_ONCE = 30

/** A select over `params[name]`, whose options follow the memory. */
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

export function historyView(params) {
  let limit = COMMITS_AT_ONCE
  const timeline = h('div.stack.timeline')
  const more = button(
    t('action.more'),
    () => {
      limit += COMMITS_AT_ONCE
      return update()
    },
    'more',
  )
  const filters = () => ({
    path: params.scope || null,
    origin: params.origin || null,
    session_id: params.session || null,
  })
  const load = async () => withTitles((await call('log', { ...filters(), limit: limit + 1 })).commits)
  const draw = item =>
    typeof item === 'string'
      ? h('h2', item)
      : changeCard(
          item,
          clock(item.time),
          button(t('history.restore'), () => offerRestore(item, params.scope), 'small.quiet'),
        )
  const update = live(timeline, load, commits => {
    fill(timeline, withDays(commits.slice(0, limit)), draw, emptyState('history', t('filter.nothing')))
    more.hidden = commits.length <= limit
  })
  function changed() {
    limit = COMMITS_AT_ONCE
    replaceRoute('history', params)
    update()
  }
  const scopes = async () => [
    ['global', t('memory.global')],
    ...(await loadProjects()).map(project => [`projects/${project.key}`, project.label]),
  ]
  const sessions = async () =>
    (await call('session_titles')).sessions.map(each => [each.session_id, each.title || each.session_id])
  more.hidden = true
  return h(
    'div.stack.narrow',
    h(
      'div.filters',
      filterSelect('scope', params, scopes, changed),
      filterSelect('origin', params, () => CHOICES.origin.map(origin => [origin, t(`origin.${origin}`)]), changed),
      filterSelect('session', params, sessions, changed),
    ),
    timeline,
    more,
  )
}

/** The commits, with the name of each day before its first. */
function withDays(commits) {
  const days = commits.map(commit => longDay(commit.time))
  return commits.flatMap((commit, at) => (days[at] === days[at - 1] ? [commit] : [days[at], commit]))
}

async function offerRestore(commit, scope) {
  const path = scope || null
  const { diff } = await call('diff', { old: 'HEAD', new: commit.id, path })
  const submit = () => change('restore', { to: commit.id, path }, t('done.restored'))
  openDialog(
    t('history.restore_title', { time: dateAndTime(commit.time) }),
    [h('p', t(path ? 'history.restore_scope' : 'history.restore_all')), diffView(diff)],
    diff ? { label: t('action.restore'), submit } : {},
  )
}
