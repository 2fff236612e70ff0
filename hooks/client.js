// The browser half of the plugin: a section of DSH's settings that frames the sidecar's page.
window.__ModuleLoader__.load({
  id: 'dsh-memory-sidecar',
  factory(require) {
    const { createElement } = require('react')
    const label = () => (document.documentElement.lang.startsWith('zh') ? '记忆' : 'Memory')
    const style = { display: 'block', width: '100%', height: '100%', minHeight: 360, border: 0 }
    const Section = () => createElement('iframe', { src: 'api/memory-sidecar', title: label(), style })
    const slot = { name: 'settings.section', id: 'memory-sidecar', order: 60, label }
    return {
      inject: ['slots'],
      apply: ctx => {
        ctx.slots.inject(slot.name, () => ctx.slots.register(slot, Section))
      },
    }
  },
})
