// Words, numbers and times in the page's language.
const TEXTS = JSON.parse(document.getElementById('texts').textContent)
export const CHOICES = JSON.parse(document.getElementById('choices').textContent)

export const isChinese = () => document.documentElement.lang.startsWith('zh')

/** The row of a text file for a dotted key: English, then Chinese. */
export const textRow = key => key.split('.').reduce((table, name) => table?.[name], TEXTS)

/** A text that this page does not know, such as a new purpose, shows as its own name. */
export function t(key, values = {}) {
  const [many, one = many] = textRow(key)?.[Number(isChinese())].split('|') ?? [key.split('.').pop()]
  const spell = value => (typeof value === 'number' ? number(value) : value)
  return (values.count === 1 ? one : many).replace(/\{(\w+)\}/g, (_, name) => spell(values[name]))
}

/** A message of the sidecar's, with each sentence that a table of texts has in the page's language. */
export function translated(table, message) {
  return Object.entries(TEXTS[table]).reduce((text, [key, [english]]) => {
    const pattern = english.replaceAll('.', '\\.').replace(/\{(\w+)\}/g, '(?<$1>\\S+)')
    const found = text.match(pattern)
    return found ? text.replace(found[0], () => t(`${table}.${key}`, found.groups)) : text
  }, message)
}

export const number = value => value.toLocaleString(document.documentElement.lang)

const formatTime = options => time => new Date(time).toLocaleString(document.documentElement.lang, options)
export const longDay = formatTime({ dateStyle: 'full' })
export const shortDay = formatTime({ month: 'short', day: 'numeric' })
export const clock = formatTime({ timeStyle: 'short' })
export const dateAndTime = formatTime({ dateStyle: 'medium', timeStyle: 'short' })

export const fileName = path => path.split(/[\\/]/).filter(Boolean).pop()

/** A file's path in the repository, without the random end of a project's key. */
export const displayPath = path => path.replace(/^global\//, '').replace(/^projects\/([^/]+?)(-[0-9a-f]{6})?\//, '$1/')
