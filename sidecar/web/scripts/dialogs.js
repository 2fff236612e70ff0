// Buttons, dialogs, and the toast that says what an action did.
import { call } from './api.js'
import { h, icon, submitOnEnter, withCode } from './dom.js'
import { refresh } from './live.js'
import { t } from './texts.js'

const TOAST_MS = 10_000 // long enough to read it and press Undo
let toastTimer

/** With a `commit` it offers to undo that. An error stays until it is closed. */
export function toast(message, { commit, failed } = {}) {
  const place = document.getElementById('toast')
  const close = () => place.replaceChildren()
  clearTimeout(toastTimer)
  if (!failed) toastTimer = setTimeout(close, TOAST_MS)
  place.replaceChildren(
    h(
      failed ? 'div.failed' : 'div',
      h('span', withCode(message)),
      commit && button(t('action.undo'), () => undo(commit), 'quiet'),
      iconButton('close', t('action.close'), close),
    ),
  )
}

export const undo = commit => change('revert', { commit }, t('done.undone'))

/** Runs an operation that changes something, says so, and shows its effect. */
export async function change(operation, args, message) {
  const result = await call(operation, args)
  toast(
    result.commit === null && !result.dropped?.length ? t('done.nothing') : result.merged ? t('done.merged') : message,
    result,
  )
  refresh()
  return result
}

/** An event handler that runs once at a time. `disabled` would take the keyboard's focus away. */
export function asyncHandler(action, fail = error => toast(error.message, { failed: true })) {
  return async event => {
    const control = event.currentTarget
    event.preventDefault()
    if (control.ariaBusy) return
    control.ariaBusy = 'true'
    try {
      await action()
    } catch (error) {
      fail(error)
    } finally {
      control.ariaBusy = null
    }
  }
}

export const button = (text, action, kind = 'normal') =>
  h(`button.${kind}`, { type: 'button', onclick: asyncHandler(action) }, text)

export const iconButton = (shape, label, action, properties) =>
  h(
    'button.quiet.square',
    { type: 'button', title: label, 'aria-label': label, onclick: asyncHandler(action), ...properties },
    icon(shape),
  )

/** With `submit` it is a form, which stays open with the reason if that fails. */
export function openDialog(title, content, { submit, label = t('action.save') } = {}) {
  const failure = h('p.warning', { role: 'alert', hidden: true })
  const save = async () => {
    await submit?.()
    dialog.close()
  }
  const fail = error => {
    failure.replaceChildren(...withCode(error.message))
    failure.hidden = false
  }
  const body = h('div.content', content)
  const isEditor = body.querySelector('textarea')
  let typed = false
  const form = h(
    'form',
    {
      onsubmit: asyncHandler(save, fail),
      onkeydown: submitOnEnter,
      oninput: () => {
        typed = true
      },
    },
    h('h2', title),
    body,
    failure,
    h(
      'footer',
      button(t(isEditor ? 'action.cancel' : 'action.close'), () => dialog.close()),
      submit && h('button.primary', label),
    ),
  )
  const dialog = h('dialog', { 'aria-label': title, onclose: () => dialog.remove() }, form)
  dialog.oncancel = event => {
    if (typed && !confirm(t('page.discard'))) event.preventDefault()
  }
  dialog.onclick = event => {
    if (event.target.closest('a')) dialog.close()
  }
  document.body.append(dialog)
  dialog.showModal()
}
