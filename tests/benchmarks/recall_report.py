"""A figure beside its target."""

OURS = "sidecar"


def target(what, value, *, least=None, most=None):
    met, goal = (value >= least, f"at least {least}") if most is None else (value <= most, f"at most {most}")
    print(f"  {'met   ' if met else 'MISSED'} {what}: {value:.1f} ({goal})", flush=True)
