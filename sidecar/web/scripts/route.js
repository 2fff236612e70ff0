// The view and its filters live in the fragment, so that reload, Back and links work.
import { h } from './dom.js'

export function currentRoute() {
  const [view, query] = location.hash.slice(1).split('?')
  return { view, params: Object.fromEntries(new URLSearchParams(query)) }
}

export function routeTo(view, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString()
  return `#${view}${query && `?${query}`}`
}

/** Records filters without building the view again. */
export const replaceRoute = (view, params) => history.replaceState(null, '', routeTo(view, params))

export const sessionLink = ({ session_id: id, title }) =>
  id && h('a.clip', { href: routeTo('sessions', { id }) }, title || id)
