// The Proposals view: changes that wait for a person, and what is held back from being learned again.
import { call, withTitles } from './api.js'
import { changeHeader, diffView, evidenceView } from './changes.js'
import { button, change, reversibleChange } from './dialogs.js'
import { emptyState, h } from './dom.js'
import { disclosure, fill, live } from './live.js'
import { scopeLabel } from './projects.js'
import { dateAndTime, shortDay, t, translated } from './texts.js'

const HOLDS_AT_ONCE = 50

export function proposalsView() {
  const list = h('div.stack')
  live(
    list,
    async () => withTitles((await call('proposals')).proposals),
    proposals =>
      fill(list, proposals, proposalCard, emptyState('proposals', t('proposals.none'), t('proposals.none_hint'))),
  )
  return h('div.stack.narrow', list, holdsCard())
}

function holdsCard() {
  let holds = []
  let shown = HOLDS_AT_ONCE
  const load = () => call('holds', { limit: shown + 1 })
  const rows = h('ul.rows')
  const more = button(
    t('action.more'),
    async () => {
      shown += HOLDS_AT_ONCE
      holds = (await load()).holds
      list()
    },
    'quiet.more',
  )
  function list() {
    fill(rows, holds.slice(0, shown), holdRow, h('li.none', t('proposals.no_holds')))
    more.hidden = holds.length <= shown
  }
  return h(
    'section.card',
    disclosure(t('proposals.held'), load, (content, result) => {
      if (!rows.isConnected) content.append(rows, more)
      holds = result.holds
      list()
    }),
  )
}

function proposalCard(proposal) {
  const { id, stale } = proposal
  return h(
    'article.card.change',
    changeHeader(proposal, dateAndTime(proposal.time), stale && t('proposals.stale')),
    stale && h('p.problem', t('proposals.stale_hint', { entry: stale })),
    h('p', h('strong', t('proposals.reason')), translated(proposal.reason)),
    diffView(proposal.diff),
    evidenceView(proposal.evidence),
    h(
      'div.actions',
      !stale && button(t('action.approve'), () => change('approve', { id }, t('done.approved')), 'primary'),
      button(t('action.reject'), () => reversibleChange('reject', { id }, t('done.rejected'), ['reopen', { id }])),
    ),
  )
}

const holdRow = ({ text, scope, time }) =>
  h(
    'li',
    h('span.text', text),
    h('span.origin', scope ? `${scopeLabel(scope)} · ` : '', h('time', { dateTime: time }, shortDay(time))),
    h(
      'span.actions',
      button(
        t('proposals.lift'),
        () => reversibleChange('lift', { text, scope }, t('done.lifted'), ['hold_again', { text, scope }]),
        'small',
      ),
    ),
  )
