// The projects, and the names under which every view shows them and their files.
import { call } from './api.js'
import { t } from './texts.js'

let known = []
let loading

/** One that was merged into another keeps only its label, for the history. */
export const projects = () => known.filter(project => !project.merged)

/** Each gets a `label`: its folder's name, with as many parent folders as tell it from the others. */
export function loadProjects() {
  loading = call('projects').then(
    result => {
      const places = result.projects.map(({ path, key }) => (path ?? key).split(/[\\/]/).filter(Boolean))
      const ending = (folders, count) => folders.slice(-count).join('/')
      known = result.projects.map(({ key, path, registered, merged_into: merged }, at) => {
        const isShared = count =>
          places.some((other, index) => index !== at && ending(other, count) === ending(places[at], count))
        let count = 1
        while (count < places[at].length && isShared(count)) count += 1
        return { key, path, registered, merged, label: isShared(count) ? key : ending(places[at], count) }
      })
    },
    error => {
      loading = undefined
      throw error
    },
  )
  return loading
}

export const projectsLoaded = () => loading ?? loadProjects()

/** `scope` is `global` or `projects/<key>`. */
export function scopeLabel(scope) {
  const key = scope.split('/').pop()
  return scope === 'global' ? t('memory.global') : (known.find(project => project.key === key)?.label ?? key)
}

export const workspaceLabel = path => known.find(project => project.path === path)?.label ?? path

/** A file's path in the repository, with the project's label in place of its key. */
export const displayPath = path => path.replace(/^global\//, '').replace(/^projects\/[^/]+/, scopeLabel)
