// How the sidecar is doing: problems, the review, the index, and the tokens spent.
import { call } from './api.js'
import { button, change, toast } from './dialogs.js'
import { badge, h, meter, withCode } from './dom.js'
import { fill, live, refresh } from './live.js'
import { dateAndTime, number, shortDay, t } from './texts.js'

const PURPOSES = ['review', 'nightly', 'summary', 'search']

const total = tokens => Object.values(tokens).reduce((sum, count) => sum + count, 0)

export function healthView() {
  const [state, problems, backlog, index, today, chart] = Array.from({ length: 6 }, () => h('div'))
  const health = h(
    'div.stack',
    h('section.card', { 'aria-label': t('health.title') }, state, problems),
    h(
      'div.pair',
      h('section.card.task', h('h2', t('health.review')), backlog, button(t('health.consolidate'), consolidateNow)),
      h(
        'section.card.task',
        h('h2', t('health.index')),
        index,
        button(t('health.rebuild'), () => change('reindex', {}, t('done.reindexing'))),
      ),
    ),
    h(
      'section.card',
      h('header', h('div.title', h('h2', t('health.tokens')), h('p.muted', t('health.tokens_hint'))), today),
      chart,
    ),
  )
  live(
    health,
    () => Promise.all([call('status'), call('spend')]),
    ([status, { days }]) => {
      fill(state, [status], stateHeader)
      fill(problems, status.problems, problemRow)
      fill(backlog, [status.backlog], backlogText)
      fill(index, [status.index], indexProgress)
      fill(today, [status.spend], spend =>
        meter(t('health.today'), { used: total(spend.today), budget: spend.limit }, 'tokens'),
      )
      fill(chart, [days], spendChart)
    },
  )
  return health
}

const stateHeader = ({ problems, version, harnesses, commits, sync }) =>
  h(
    'header',
    h(
      'div.title',
      h('h2', t('health.title')),
      h(
        'p.muted',
        [
          t('health.version', { version }),
          t(harnesses ? 'health.connected' : 'health.not_connected'),
          t('health.commits', { count: commits }),
          t(`sync.${sync.state}`, { time: sync.time && dateAndTime(sync.time) }),
        ].join(' · '),
      ),
    ),
    problems.length
      ? badge(t('health.problems', { count: problems.length }), 'revert')
      : badge(t('health.well'), 'review'),
  )

const problemRow = ({ area, message }) =>
  h(
    'p.warning',
    withCode(message),
    ' ',
    area === 'notice' && button(t('action.dismiss'), () => change('dismiss', {}, t('done.saved')), 'small'),
  )

const backlogText = ({ enabled, turns }) =>
  h(
    'p.muted',
    t(turns ? 'health.waiting' : 'health.reviewed', { count: turns }),
    !enabled && ` ${t('health.review_off')}`,
  )

const indexProgress = index =>
  index.building
    ? h('label.muted', t('health.indexing', index), h('progress', { max: index.total || 1, value: index.done }))
    : h('p.muted', t('health.indexed', index))

async function consolidateNow() {
  const { calls, added, removed, proposals } = await call('consolidate')
  toast(
    calls
      ? t('done.consolidated', { added: added.length, removed: removed.length, proposals: proposals.length })
      : t('health.reviewed'),
  )
  refresh()
}

function spendChart(days) {
  const peak = Math.max(...days.map(day => total(day.tokens)))
  if (!peak) return h('p.none', t('health.no_tokens'))
  const purposes = [...new Set([...PURPOSES, ...days.flatMap(day => Object.keys(day.tokens))])]
  const tone = purpose => `span.tone${Math.min(purposes.indexOf(purpose), PURPOSES.length)}`
  const name = day => shortDay(`${day}T12:00`)
  const bar = ({ day, tokens }) => {
    const used = purposes.filter(purpose => tokens[purpose] > 0)
    const label = `${name(day)}: ${used.map(purpose => `${t(`purpose.${purpose}`)} ${number(tokens[purpose])}`).join(', ') || 0}`
    return h(
      'div',
      { role: 'img', title: label, 'aria-label': label },
      used.map(purpose => {
        const part = h(tone(purpose))
        part.style.height = `${(100 * tokens[purpose]) / peak}%`
        return part
      }),
    )
  }
  const legend = purposes.filter(purpose => days.some(day => day.tokens[purpose] > 0))
  return h(
    'div.chart',
    h('span', number(peak)),
    h('div.bars', days.map(bar)),
    h(
      'div.axis',
      h('span', name(days[0].day)),
      h(
        'span.legend',
        legend.map(purpose => h('span', h(tone(purpose)), t(`purpose.${purpose}`))),
      ),
      h('span', name(days.at(-1).day)),
    ),
  )
}
