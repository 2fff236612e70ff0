window.__ModuleLoader__.load({ id: 'dsh-memory-sidecar', factory: () => ({ apply() {} }) })
